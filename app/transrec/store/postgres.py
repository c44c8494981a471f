"""The database for several machines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import orjson
import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Table

from transrec.core.arrays import Rows
from transrec.core.errors import InvalidInput
from transrec.store.binary_copy import HEAD, TAIL, binary_rows
from transrec.store.driver import BUSY, LOCK_TIMEOUT_SECONDS, Columns, as_list, length_of
from transrec.store.sql import as_json

_MIGRATION_LOCK = int.from_bytes(b"transrec")
_FEWEST_TO_COPY = 200
"""COPY takes two round trips, and cannot be prepared."""
_ROWS_AT_ONCE = 10_000
_DEFAULTS = {
    "application_name": "transrec",
    "client_encoding": "utf8",
    "connect_timeout": 2,
    "keepalives_idle": 10,
    "tcp_user_timeout": 10_000,
}
# A frozen replica must not hold the write lock for ever. Compiling a query costs more than any here saves.
# A prepared plan outlives the small table that it was made for, so it must use the indexes from the start.
_SESSION = """
    SET idle_in_transaction_session_timeout = '2min';
    SET jit = off;
    SET enable_seqscan = off;
    SET TIME ZONE 'UTC'
"""
# width_bucket finds a key's place by bisection. As a join, the plan may read the whole table.
_SET_RECENT = """
    UPDATE users SET version = %(version)s::bigint, recent = substr(
        %(packed)b,
        (%(starts)s::int[])[width_bucket(key, %(keys)s::int[])],
        (%(lengths)s::int[])[width_bucket(key, %(keys)s::int[])]
    )
    WHERE key = ANY(%(keys)s::int[])
"""


class Postgres:
    dialect = "postgresql+psycopg"
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"

    def __init__(self, url: str) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(f"postgresql://{url.partition('://')[2]}")
            # After a bare @ or /, part of a password is taken for the host, port or name, which errors quote.
            well_formed = not any("@" in str(self._options.get(part)) for part in ("host", "dbname"))
        except psycopg.ProgrammingError:  # Its text quotes the URL.
            well_formed = False
        if not well_formed:
            raise InvalidInput(
                "TRANSREC_DATABASE_URL is malformed. Write it like postgresql://user:password@host:5432/name, "
                "with any @, / or % in the password percent-encoded."
            )

    def connect(self) -> psycopg.Connection:
        connection = psycopg.connect(autocommit=True, **self._options)
        connection.execute(f"{_SESSION}; SET lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'")
        return connection

    def fetch(self, connection: psycopg.Connection, sql: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
        cursor = connection.execute(sql, parameters, binary=True)
        return [] if cursor.rownumber is None else cursor.fetchall()

    def insert(self, connection: psycopg.Connection, table: Table, columns: Columns) -> None:
        names, length = ", ".join(columns), length_of(columns)
        if length < _FEWEST_TO_COPY:
            rows = [dict(zip(columns, row, strict=True)) for row in zip(*map(as_list, columns.values()), strict=True)]
            given = f"json_populate_recordset(NULL::{table.name}, %s)"
            text = orjson.dumps(rows, default=lambda packed: f"\\x{packed.hex()}").decode()
            connection.execute(f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {given}", [text])
            return
        with connection.cursor().copy(f"COPY {table.name} ({names}) FROM STDIN (FORMAT binary)") as copy:
            copy.write(HEAD)
            for first in range(0, length, _ROWS_AT_ONCE):  # the server stores one part while the next is made
                part = {name: values[first : first + _ROWS_AT_ONCE] for name, values in columns.items()}
                copy.write(binary_rows(table, part))
            copy.write(TAIL)

    def set_recent(self, connection: psycopg.Connection, keys: Rows, values: Sequence[bytearray], version: int) -> None:
        lengths = list(map(len, values))
        arrays = {"keys": keys, "starts": list(accumulate(lengths, initial=1)), "lengths": lengths}
        texts = {name: f"{{{as_json(numbers)[1:-1]}}}" for name, numbers in arrays.items()}
        connection.execute(_SET_RECENT, {**texts, "packed": b"".join(values), "version": version})

    def refresh_statistics(self, connection: Connection) -> None:
        connection.exec_driver_sql("ANALYZE (SKIP_LOCKED) events, chunks, items, users, impressions")

    def scrub(self) -> None:
        """That is left to the server's own vacuum."""

    def outage(self, error: BaseException) -> str | None:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return BUSY
        if isinstance(error, _OUTAGES):
            cause = str(error).partition("\n")[0]
            return f"PostgreSQL cannot answer: {cause}. Check that it is running, and TRANSREC_DATABASE_URL."
        return None

    @contextmanager
    def migration_lock(self) -> Iterator[None]:
        with self.connect() as connection:
            connection.execute(f"SET lock_timeout = 0; SELECT pg_advisory_lock({_MIGRATION_LOCK})")
            yield


_OUTAGES = (
    psycopg.OperationalError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.InsufficientPrivilege,
    psycopg.errors.ReadOnlySqlTransaction,
)
