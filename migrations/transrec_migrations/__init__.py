"""Alembic's revisions of the schema.

After changing a table, run `python -m transrec_migrations "what changed"`, read the file that it writes under
versions/, and raise REVISION in transrec.store.schema.
"""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, MetaData


def configuration(connection: Connection, metadata: MetaData | None = None) -> Config:
    config = Config(attributes={"connection": connection, "metadata": metadata})
    config.set_main_option("script_location", "transrec_migrations:.")
    return config


def upgrade(connection: Connection) -> None:
    """Inside the caller's transaction."""
    command.upgrade(configuration(connection), "head")
