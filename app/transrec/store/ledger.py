"""The one way to change events, items and users.

Writers take turns, on PostgreSQL as on SQLite. So arrivals and revisions are numbered in the order of their commits,
and a reader that follows them misses none; and a check for duplicates still holds when its rows are written.
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import ClauseElement, Connection, Table, bindparam, func, select, update

from transrec.core.arrays import Rows
from transrec.core.errors import InvalidInput
from transrec.store.database import Database
from transrec.store.sql import among, as_json
from transrec.store.tables import counters, event_types, items, users

MAX_EVENT_TYPES = 10_000

_LOCK = select(counters).with_for_update()
_SAVE = update(counters).values({column: bindparam(column.name) for column in counters.c})
_KEYS = {
    users: select(users.c.id, func.coalesce(users.c.account, users.c.key)).where(among(users.c.id, "ids")),
    items: select(items.c.id, items.c.key).where(among(items.c.id, "ids")),
    event_types: select(event_types.c.id, event_types.c.key).where(among(event_types.c.id, "ids")),
}
_TOUCH = update(users).where(among(users.c.key, "keys")).values(version=bindparam("new_version"))


class Ledger:
    """One turn to write, which is one transaction."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database = database
        self.connection = connection
        self.counts: dict[str, int] = dict(zip(counters.c.keys(), self.fetch(_LOCK)[0], strict=True))
        # Random, so that no cache can confuse it with one from before the database was restored.
        self.version = secrets.randbits(63)
        self._item_ids, self._item_keys = pa.array([], pa.string()), np.zeros(0, np.int32)

    @cached_property
    def revision(self) -> int:
        """The mark of the items that this turn changes."""
        self.counts["revision"] += 1
        return self.counts["revision"]

    def fetch(self, statement: ClauseElement, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.database.fetch_in(self.connection, statement, **parameters)

    def insert(self, table: Table, rows: pa.Table) -> None:
        self.database.insert(self.connection, table, rows)

    def find(self, table: Table, ids: Sequence[str]) -> dict[str, int]:
        """The key of each id that is stored. A merged user has their account's."""
        return dict(self.fetch(_KEYS[table], ids=as_json(ids)))

    def keys(self, table: Table, ids: Sequence[str]) -> Rows:
        """The key of each of these distinct ids, after adding those that are new."""
        key_of = self.find(table, ids)
        if new := [id_ for id_ in ids if id_ not in key_of]:
            key_of.update(zip(new, self.create(table, new).tolist(), strict=True))
        return np.array([key_of[id_] for id_ in ids], np.int32)

    def item_keys(self, ids: pa.Array) -> Rows:
        """As `keys`. An import meets the same items in every batch, and looks each up once."""
        keys = self._item_keys
        places = pc.index_in(ids, self._item_ids).to_numpy(zero_copy_only=False)
        if (is_unseen := np.isnan(places)).any():
            unseen = ids.filter(is_unseen)
            places[is_unseen] = len(keys) + np.arange(len(unseen))
            self._item_ids = pa.concat_arrays([self._item_ids, unseen])
            self._item_keys = keys = np.concatenate([keys, self.keys(items, unseen.to_pylist())])
        return keys[places.astype(int)]

    def create(self, table: Table, ids: Sequence[str], **columns: Sequence[object]) -> Rows:
        """Add users, items or event types, and return their keys."""
        keys = self.counts[table.name] + np.arange(len(ids))
        self.counts[table.name] += len(ids)
        if self.counts[event_types.name] > MAX_EVENT_TYPES:
            raise InvalidInput(
                f"type: there may be at most {MAX_EVENT_TYPES:,} different types of event. Put details in context."
            )
        marks = {}
        if table is users:
            marks = {"version": self.version, "since": self.counts["arrival"] + 1}
        elif table is items:
            marks = {"revision": self.revision}
        same = {name: np.full(len(ids), value) for name, value in marks.items()}
        self.insert(table, pa.table({"key": keys, "id": ids, **same, **columns}))
        return keys

    def touch(self, user_keys: Rows | Sequence[int]) -> None:
        """Give these users a new version, which outdates whatever is cached for them."""
        if len(user_keys):
            self.fetch(_TOUCH, keys=as_json(user_keys), new_version=self.version)


@contextmanager
def writing(database: Database) -> Iterator[Ledger]:
    with database.transaction() as connection:
        ledger = Ledger(database, connection)
        before = ledger.counts.copy()
        yield ledger
        if ledger.counts != before:
            ledger.fetch(_SAVE, **ledger.counts)
