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
from sqlalchemy import (
    ClauseElement,
    Connection,
    Table,
    bindparam,
    select,
    update,
)

from transrec.core.arrays import Rows
from transrec.core.errors import InvalidInput
from transrec.core.ids import UNKNOWN
from transrec.store.database import Database
from transrec.store.driver import Columns, length_of
from transrec.store.lookup import find_keys
from transrec.store.tables import counters, event_types, items, users

MAX_EVENT_TYPES = 10_000

_LOCK = select(counters).with_for_update()
_SAVE = update(counters).values({column: bindparam(column.name) for column in counters.c})


class Ledger:
    """One turn to write, which is one transaction."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database = database
        self.connection = connection
        self.counts: dict[str, int] = dict(zip(counters.c.keys(), self.fetch(_LOCK)[0], strict=True))
        # Random, so that no cache can confuse it with one from before the database was restored.
        self.version = secrets.randbits(63)
        self._bare = connection.connection.driver_connection

    @cached_property
    def revision(self) -> int:
        """The mark of the items that this turn changes."""
        self.counts["revision"] += 1
        return self.counts["revision"]

    def fetch(self, statement: ClauseElement, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.database.fetch_in(self.connection, statement, **parameters)

    def insert(self, table: Table, columns: Columns) -> None:
        if length_of(columns):
            self.database.driver.insert(self._bare, table, columns)

    def set_recent(self, keys: Rows, values: Sequence[bytearray]) -> None:
        """It also gives these users a new version, which outdates whatever is cached for them."""
        if len(keys):
            self.database.driver.set_recent(self._bare, keys, values, self.version)

    def find_users(self, ids: Sequence[str]) -> dict[str, int]:
        """The key of each id that is stored. A merged user has their account's."""
        keys = find_keys(self.fetch, {users: ids})[0][users].tolist()
        return {id_: key for id_, key in zip(ids, keys, strict=True) if key != UNKNOWN}

    def keys(self, wanted: Mapping[Table, Sequence[str]]) -> list[Rows]:
        """For each table, the key of each of these ids, after adding those that are new."""
        found, _ = find_keys(self.fetch, wanted)
        for table, ids in wanted.items():
            if new := (found[table] == UNKNOWN).nonzero()[0].tolist():
                distinct = list(dict.fromkeys(ids[place] for place in new))
                key_of = dict(zip(distinct, self.create(table, distinct).tolist(), strict=True))
                found[table][new] = [key_of[ids[place]] for place in new]
        return list(found.values())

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
        same = {name: [value] * len(ids) for name, value in marks.items()}
        self.insert(table, {"key": keys, "id": ids, **same, **columns})
        return keys


@contextmanager
def writing(database: Database) -> Iterator[Ledger]:
    with database.transaction() as connection:
        ledger = Ledger(database, connection)
        before = ledger.counts.copy()
        yield ledger
        if ledger.counts != before:
            ledger.fetch(_SAVE, **ledger.counts)
