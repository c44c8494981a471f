"""The catalogue of items."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import orjson
from sqlalchemy import bindparam, select, update

from transrec.core.attributes import Attributes
from transrec.core.catalogue import Changed, Item, ItemChange
from transrec.core.errors import NotFound
from transrec.store.database import Database
from transrec.store.ledger import Ledger, writing
from transrec.store.sql import among, as_json, sorted_json
from transrec.store.tables import items

_FIELDS = ("attributes", "hidden", "retired", "deleted")
_STATE = items.c[_FIELDS]
_CHANGED = select(items.c.revision, items.c.key, items.c.id, *_STATE).where(items.c.revision > bindparam("after"))


@dataclass(slots=True)
class StoredItem:
    key: int
    item_id: str
    attributes_json: str  # parsed on demand, as a million dictionaries at once would take a gigabyte
    hidden: bool
    retired: bool
    deleted: bool

    @property
    def attributes(self) -> Attributes:
        attributes: Attributes = orjson.loads(self.attributes_json)
        return attributes

    @property
    def eligible(self) -> bool:
        return not (self.hidden or self.retired or self.deleted)


class Items:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, item_id: str) -> Item:
        with self._database.snapshot() as connection:
            row = connection.execute(select(*_STATE).where(items.c.id == item_id, ~items.c.deleted)).first()
        if row is None:
            raise _unknown(item_id)
        return Item(item_id=item_id, attributes=orjson.loads(row.attributes), hidden=row.hidden, retired=row.retired)

    def put(self, changes: Sequence[ItemChange]) -> Changed:
        with writing(self._database) as ledger:
            return put_items(ledger, changes)

    def patch(self, changes: Sequence[ItemChange]) -> Changed:
        """Change only what is named, of items that all exist."""
        with writing(self._database) as ledger:
            return _apply(ledger, changes, replace=False)

    def delete(self, item_id: str) -> None:
        """Its events stay, and new ones do not bring it back. Only putting it in the catalogue again does."""
        with writing(self._database) as ledger:
            gone = {"attributes": "{}", "hidden": False, "retired": False, "deleted": True, "revision": ledger.revision}
            if not ledger.connection.execute(
                update(items).where(items.c.id == item_id, ~items.c.deleted), gone
            ).rowcount:
                raise _unknown(item_id)

    def changed(self, after_revision: int) -> tuple[list[StoredItem], int]:
        """The items added or changed since, in order of key, and the revision to go on from. Start from 0."""
        rows = self._database.fetch(_CHANGED, after=after_revision)
        changed = [
            StoredItem(key, item_id, attributes, bool(hidden), bool(retired), bool(deleted))
            for _, key, item_id, attributes, hidden, retired, deleted in sorted(rows, key=lambda row: row[1])
        ]
        return changed, max((row[0] for row in rows), default=after_revision)


def put_items(ledger: Ledger, changes: Sequence[ItemChange], retired: Collection[str] = ()) -> Changed:
    """Add items or replace their attributes. A retired or deleted one comes back; a hidden one stays hidden."""
    return _apply(ledger, changes, replace=True, retired=retired)


def retire_all_but(ledger: Ledger, item_ids: Collection[str]) -> int:
    """Counts the items that were not retired or deleted already."""
    current = select(items.c.id).where(~items.c.retired, ~items.c.deleted)
    lacking = [item_id for item_id in ledger.connection.scalars(current) if item_id not in item_ids]
    retire = update(items).where(among(items.c.id, "ids")).values(retired=True, revision=ledger.revision)
    ledger.connection.execute(retire, {"ids": as_json(lacking)})
    return len(lacking)


def _apply(ledger: Ledger, changes: Sequence[ItemChange], *, replace: bool, retired: Collection[str] = ()) -> Changed:
    ids = as_json([change.item_id for change in changes])
    rows = ledger.connection.execute(select(items.c.id, *_STATE).where(among(items.c.id, "ids")), {"ids": ids})
    before = {item_id: dict(zip(_FIELDS, state, strict=True)) for item_id, *state in rows}
    after = dict(before)
    for change in changes:
        state = after.get(change.item_id)
        if replace:
            hidden = bool(state and state["hidden"])
            state = {"attributes": "{}", "hidden": hidden, "retired": change.item_id in retired, "deleted": False}
        elif state is None or state["deleted"]:
            raise _unknown(change.item_id)
        after[change.item_id] = state | {
            "attributes": sorted_json(change.applied_to(orjson.loads(state["attributes"]))),
            "hidden": state["hidden"] if change.hidden is None else change.hidden,
        }

    new = {item_id: state for item_id, state in after.items() if item_id not in before}
    if new:
        ledger.create(items, list(new), **{name: [state[name] for state in new.values()] for name in _FIELDS})
    updated = [{"item_id": item_id, **after[item_id]} for item_id in before if after[item_id] != before[item_id]]
    if updated:
        statement = update(items).where(items.c.id == bindparam("item_id")).values(revision=ledger.revision)
        ledger.connection.execute(statement, updated)
    return Changed(added=len(new), updated=len(updated), unchanged=len(changes) - len(new) - len(updated))


def _unknown(item_id: str) -> NotFound:
    return NotFound(f"item_id: there is no item {item_id!r}. Add it with PUT /items/{{id}}, or import it.")
