"""Write the next revision from the difference between the tables in the code and the revisions so far."""

import sys

from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

import transrec.store.store  # noqa: F401  (it imports every table)
from transrec.store.database import metadata
from transrec_migrations import configuration, upgrade

with create_engine("sqlite://").begin() as connection:
    upgrade(connection)
    config = configuration(connection, metadata)
    number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
    command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
