"""Copying a whole store into another database. Unlike an export, it keeps erasures, merges, models and keys."""

import sqlalchemy as sa

from transrec.core.errors import Conflict
from transrec.store.database import Database, metadata
from transrec.store.keys import keys
from transrec.store.tables import counters

_ROWS_AT_ONCE = 10_000


def copy_store(source: Database, target: Database) -> int:
    """All or nothing, into a PostgreSQL database that holds no data yet. Returns the number of rows."""
    copied = 0
    with source.snapshot() as reading, target.transaction() as writing:
        for table in (counters, keys):  # a new store has these already
            writing.execute(table.delete())
        for table in metadata.sorted_tables:
            if writing.execute(table.select().limit(1)).first():
                raise Conflict(f"The database already holds {table.name}. Name an empty one in TRANSREC_DATABASE_URL.")
        for table in metadata.sorted_tables:
            for rows in reading.execute(table.select()).partitions(_ROWS_AT_ONCE):
                writing.execute(table.insert(), [row._asdict() for row in rows])
                copied += len(rows)
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return copied
