"""The one way to change events, items and users.

Writers take turns, on PostgreSQL as on SQLite. So arrivals and revisions are numbered in the order of their commits,
and a reader that follows them misses none; and a check for duplicates still holds when its rows are written.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import ClauseElement, Connection, Table, bindparam, func, literal_column, select, union_all, update

from transrec.core.arrays import Rows
from transrec.core.errors import InvalidInput
from transrec.store.database import Database
from transrec.store.sql import among, as_json
from transrec.store.tables import counters, event_types, items, users

MAX_EVENT_TYPES = 10_000

_LOCK = select(counters).with_for_update()
_SAVE = update(counters).values({column: bindparam(column.name) for column in counters.c})
_NAMED = (users, items, event_types)
_KEYS = union_all(
    *(
        select(literal_column(str(place)), table.c.id, key).where(among(table.c.id, f"{table.name}_ids"))
        for place, (table, key) in enumerate(
            zip(_NAMED, (func.coalesce(users.c.account, users.c.key), items.c.key, event_types.c.key), strict=True)
        )
    )
)


class Ledger:
    """One turn to write, which is one transaction."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database = database
        self.connection = connection
        self.counts: dict[str, int] = dict(zip(counters.c.keys(), self.fetch(_LOCK)[0], strict=True))
        # Random, so that no cache can confuse it with one from before the database was restored.
        self.version = secrets.randbits(63)
        self._item_keys: dict[str, int] = {}

    @cached_property
    def revision(self) -> int:
        """The mark of the items that this turn changes."""
        self.counts["revision"] += 1
        return self.counts["revision"]

    def fetch(self, statement: ClauseElement, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.database.fetch_in(self.connection, statement, **parameters)

    def insert(self, table: Table, rows: pa.Table) -> None:
        self.database.insert(self.connection, table, rows)

    def update(self, table: Table, rows: pa.Table) -> None:
        self.database.update(self.connection, table, rows)

    def find_users(self, ids: Sequence[str]) -> dict[str, int]:
        """The key of each id that is stored. A merged user has their account's."""
        return self._find({users: ids})[users]

    def keys(self, wanted: Mapping[Table, Sequence[str]]) -> list[Rows]:
        """For each table, the key of each of these distinct ids, after adding those that are new."""
        # An import meets the same items in every batch, and looks each up once.
        found = self._find({**wanted, items: [id_ for id_ in wanted.get(items, ()) if id_ not in self._item_keys]})
        self._item_keys |= found[items]
        found[items] = self._item_keys
        for table, ids in wanted.items():
            if new := [id_ for id_ in ids if id_ not in found[table]]:
                found[table].update(zip(new, self.create(table, new).tolist(), strict=True))
        return [np.fromiter(map(found[table].__getitem__, ids), np.int32) for table, ids in wanted.items()]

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

    def _find(self, wanted: Mapping[Table, Sequence[str]]) -> dict[Table, dict[str, int]]:
        """The key of each id that is stored, in one round trip."""
        found: list[dict[str, int]] = [{} for _ in _NAMED]
        ids = {f"{table.name}_ids": as_json(wanted.get(table, ())) for table in _NAMED}
        for place, id_, key in self.fetch(_KEYS, **ids):
            found[place][id_] = key
        return dict(zip(_NAMED, found, strict=True))


@contextmanager
def writing(database: Database) -> Iterator[Ledger]:
    with database.transaction() as connection:
        ledger = Ledger(database, connection)
        before = ledger.counts.copy()
        yield ledger
        if ledger.counts != before:
            ledger.fetch(_SAVE, **ledger.counts)
