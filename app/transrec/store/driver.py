"""What the store needs of a database beyond SQL."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from sqlalchemy import Connection, Table

from transrec.core.arrays import Rows

LOCK_TIMEOUT_SECONDS = 5
BUSY = "The database is busy with a long write, such as an import. Try again shortly."

Columns = Mapping[str, np.ndarray | Sequence[Any]]
"""Rows to add. None and NaN are null, and so is a column that is left out."""


def as_list(values: np.ndarray | Sequence[Any]) -> Sequence[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else values


def length_of(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


class Driver(Protocol):
    dialect: str
    begin_write: str
    begin_read: str

    def connect(self) -> Any:
        """A DB-API connection that starts no transaction by itself."""

    def fetch(self, connection: Any, sql: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]: ...

    def insert(self, connection: Any, table: Table, columns: Columns) -> None: ...

    def set_recent(self, connection: Any, keys: Rows, values: Sequence[bytearray], version: int) -> None:
        """Give each user, in rising order of key, that version and their value of `recent`."""

    def refresh_statistics(self, connection: Connection) -> None:
        """After a bulk load, so that queries are planned for the tables' new sizes."""

    def scrub(self) -> None:
        """After an erasure, so that no copy of the deleted rows stays on disk longer than it must."""

    def outage(self, error: BaseException) -> str | None:
        """What to tell the user, if the error is the database's state and no fault of the statement."""

    def migration_lock(self) -> AbstractContextManager[object]: ...
