"""The embedded database."""

import sqlite3
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from sqlalchemy import Connection, Table

from transrec.core.arrays import Rows
from transrec.core.errors import InvalidInput
from transrec.store.driver import BUSY, LOCK_TIMEOUT_SECONDS, Columns, as_list, length_of

_OLDEST = (3, 37)  # Before it, group_concat stopped at a zero byte.
_ROWS_PER_STATEMENT = 256
# A batch changes a page for each of its users. Held in memory, then long in the log, each is written fewer times.
_PRAGMAS = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -65536;
    PRAGMA cache_spill = 30000;
    PRAGMA wal_autocheckpoint = 50000;
    PRAGMA journal_size_limit = {2**28};
"""
_OUTAGES = {
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
}


class SQLite:
    dialect = "sqlite+pysqlite"
    # A transaction that reads first and writes later would fail at once, without waiting, behind another writer.
    begin_write = "BEGIN IMMEDIATE"
    begin_read = "BEGIN"

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise InvalidInput(f"SQLite {sqlite3.sqlite_version} is too old. Use 3.37 or later, or PostgreSQL.")
        self.path = path.absolute()

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.executescript(_PRAGMAS)
        return connection

    def fetch(self, connection: sqlite3.Connection, sql: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
        return connection.execute(sql, parameters).fetchall()

    def insert(self, connection: sqlite3.Connection, table: Table, columns: Columns) -> None:
        if length_of(columns) > _ROWS_PER_STATEMENT:
            columns = _without_next_row_ids(connection, table, columns)
        # Without OR FAIL, SQLite journals each statement so as to undo it alone.
        _for_values(connection, f"INSERT OR FAIL INTO {table.name} ({', '.join(columns)}) VALUES ", columns)

    def set_recent(self, connection: sqlite3.Connection, keys: Rows, values: Sequence[bytearray], version: int) -> None:
        start = "UPDATE OR FAIL users SET version = given.column2, recent = given.column3 FROM (VALUES "
        columns: Columns = {"key": keys, "version": [version] * len(keys), "recent": values}
        _for_values(connection, start, columns, ") AS given WHERE key = given.column1")

    def refresh_statistics(self, connection: Connection) -> None:
        """Without statistics SQLite takes every table to be large, which gives the right plans."""

    def scrub(self) -> None:
        """Empty the log. If a long read or write is using it, later writes overwrite it instead."""
        with closing(self.connect()) as connection:
            connection.executescript("PRAGMA busy_timeout = 200; PRAGMA wal_checkpoint(TRUNCATE)")

    def outage(self, error: BaseException) -> str | None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return BUSY
        if code in _OUTAGES:
            return f"The database file cannot be used: {error}. Check the disk and TRANSREC_HOME."
        return None

    def migration_lock(self) -> AbstractContextManager[object]:
        # It also covers the first connection: the switch to WAL fails, without waiting, if two make it at once.
        return FileLock(f"{self.path}.lock")


def _without_next_row_ids(connection: sqlite3.Connection, table: Table, columns: Columns) -> Columns:
    """SQLite appends a row that it numbers itself, and searches for the place of any other."""
    key, *others = table.primary_key
    if others or key.type.python_type is not int:
        return columns
    (last,) = connection.execute(f"SELECT coalesce(max(rowid), 0) FROM {table.name}").fetchone()
    if not np.array_equal(columns[key.name], last + 1 + np.arange(length_of(columns))):
        return columns
    return {name: values for name, values in columns.items() if name != key.name}


def _for_values(connection: sqlite3.Connection, start: str, columns: Columns, end: str = "") -> None:
    """Run a statement that lists its rows, as often as it takes. SQLite takes NaN for null."""
    width, length, row = len(columns), length_of(columns), f"({', '.join('?' * len(columns))})"
    for first in range(0, length, _ROWS_PER_STATEMENT):
        count = min(_ROWS_PER_STATEMENT, length - first)
        values: list[Any] = [None] * (count * width)
        for place, column in enumerate(columns.values()):
            values[place::width] = as_list(column[first : first + count])
        connection.execute(start + ", ".join([row] * count) + end, values)
