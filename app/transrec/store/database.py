"""Connections and transactions, the same on PostgreSQL and SQLite."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ClauseElement,
    Connection,
    MetaData,
    QueuePool,
    Select,
    Text,
    create_engine,
    literal_column,
    make_url,
    select,
)
from sqlalchemy import exc as errors

from transrec.core.errors import InvalidInput, Unavailable
from transrec.core.settings import Settings
from transrec.store.driver import BUSY, LOCK_TIMEOUT_SECONDS, Driver
from transrec.store.sqlite import SQLite

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_N_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_index",
    }
)

IdText = Text().with_variant(Text(collation="C"), "postgresql")
"""Text that compares by its bytes, as it does on SQLite. PostgreSQL indexes it several times as fast."""

_MOST_IDLE = 8
_ONE: Select[Any] = select(literal_column("1"))


class Database:
    """Every method turns an outage or a lock that is not granted in time into `Unavailable`."""

    def __init__(self, settings: Settings) -> None:
        self.driver = _driver_for(settings)
        self.embedded = isinstance(self.driver, SQLite)
        # The driver connects, so the engine never holds the password.
        self.engine = create_engine(
            f"{self.driver.dialect}://",
            creator=self.driver.connect,
            paramstyle="named" if self.embedded else "pyformat",
            poolclass=QueuePool,
            pool_timeout=LOCK_TIMEOUT_SECONDS,
            pool_use_lifo=True,  # SQLite drops a connection's page cache whenever another has written.
            hide_parameters=True,
        )
        self._idle: deque[Any] = deque()
        self._sql_of = cache(lambda query: str(query.compile(self.engine)))

    def transaction(self) -> AbstractContextManager[Connection]:
        """For writes, which are durable once the block has ended without an error."""
        return self._begin(self.driver.begin_write)

    def snapshot(self) -> AbstractContextManager[Connection]:
        """For reads, which all see one state and wait for no writer."""
        return self._begin(self.driver.begin_read)

    def fetch(self, query: Select[Any], **parameters: Any) -> list[tuple[Any, ...]]:
        """Run a module's constant query on the bare driver, which spares the hot path SQLAlchemy's 100 µs."""
        sql = self._sql_of(query)
        try:
            connection = self._idle.pop()
        except IndexError:
            pass
        else:
            try:
                return self._fetch_on(connection, sql, parameters)
            except Unavailable:
                pass  # The connection may date from before a restart of the database.
        with self.available():
            return self._fetch_on(self.driver.connect(), sql, parameters)

    def fetch_in(self, connection: Connection, statement: ClauseElement, **parameters: Any) -> list[tuple[Any, ...]]:
        """As `fetch`, inside a transaction, and for writes too."""
        return self.driver.fetch(connection.connection.driver_connection, self._sql_of(statement), parameters)

    def ping(self) -> None:
        self.fetch(_ONE)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self.engine.dispose()

    @contextmanager
    def available(self) -> Iterator[None]:
        try:
            yield
        except errors.TimeoutError:
            raise Unavailable(BUSY) from None
        except Exception as error:
            if outage := self.driver.outage(getattr(error, "orig", None) or error):
                raise Unavailable(outage) from None
            raise

    @contextmanager
    def _begin(self, statement: str) -> Iterator[Connection]:
        with self.available(), self.engine.connect() as connection:
            try:
                connection.exec_driver_sql(statement)
            except errors.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                connection.rollback()  # It dates from before a restart of the database. The next use connects anew.
                connection.exec_driver_sql(statement)
            yield connection
            connection.commit()

    def _fetch_on(self, connection: Any, sql: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
        try:
            rows = self.driver.fetch(connection, sql, parameters)
        except Exception:
            connection.close()
            with self.available():
                raise
        if len(self._idle) < _MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.close()
        return rows


def _driver_for(settings: Settings) -> Driver:
    if settings.database_url is None:
        return SQLite(settings.home / "transrec.db")
    url = settings.database_url.get_secret_value()
    if url.startswith("sqlite"):
        path = make_url(url).database
        if not path or path == ":memory:":
            raise InvalidInput("TRANSREC_DATABASE_URL: name a file, as in sqlite:////var/lib/transrec.db.")
        return SQLite(Path(path))
    from transrec.store.postgres import Postgres  # psycopg is slow to import.

    return Postgres(url)
