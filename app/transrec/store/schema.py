"""Bringing a database to this release's schema."""

from sqlalchemy import Connection, column, insert, inspect, select, table

from transrec.core.errors import Conflict
from transrec.store.database import Database
from transrec.store.tables import counters

REVISION = "0002"
"""The newest in transrec_migrations. Knowing it spares most starts the import of Alembic."""


def migrate(database: Database) -> None:
    """All or nothing. Of several processes that start at once, one migrates while the rest wait."""
    with database.available(), database.driver.migration_lock():
        with database.snapshot() as connection:
            revision = _revision(connection)
        if revision == REVISION:
            return
        if revision is not None and revision > REVISION:
            raise Conflict(f"The database has schema {revision}, from a newer release. Upgrade transrec.")
        from transrec_migrations import upgrade

        with database.transaction() as connection:
            upgrade(connection)
            if revision is None:
                connection.execute(insert(counters))


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("transrec_version"):
        return None
    return connection.scalar(select(table("transrec_version", column("version_num"))))
