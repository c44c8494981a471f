"""Keep histories in chunks, in place of an index of events."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    postgres = op.get_bind().dialect.name == "postgresql"
    # A process of the last release would add events to no history. Under the new name, its statements fail instead.
    op.alter_column("events", "user_key", new_column_name="account_key")
    op.add_column(
        "users",
        sa.Column("recent", sa.LargeBinary(), server_default=sa.text("''" if postgres else "x''"), nullable=False),
    )
    op.add_column("counters", sa.Column("rewrites", sa.BigInteger(), server_default="0", nullable=False))
    op.create_table(
        "chunks",
        sa.Column("user_key", sa.Integer(), nullable=False),
        sa.Column("latest", sa.BigInteger(), nullable=False),
        sa.Column("arrival", sa.BigInteger(), nullable=False),
        sa.Column("earliest", sa.BigInteger(), nullable=False),
        sa.Column("records", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("user_key", "latest", "arrival", name=op.f("chunks_pk")),
    )
    joined = "string_agg(record, '')" if postgres else "CAST(group_concat(record, '') AS BLOB)"
    op.execute(
        f"""INSERT INTO chunks (user_key, latest, arrival, earliest, records)
        SELECT account_key, max(time), min(arrival), min(time), {joined}
        FROM (
            SELECT account_key, time, arrival, record,
                (row_number() OVER (PARTITION BY account_key ORDER BY time, record) - 1) / 64 AS chunk
            FROM events
        ) AS numbered
        GROUP BY account_key, chunk
        ORDER BY account_key, chunk"""
    )
    op.drop_index("events_history_index", "events")
    op.drop_column("events", "record")
    if postgres:  # With room in its page, a row that changes needs no new entry in any index.
        op.execute("ALTER TABLE users SET (fillfactor = 70)")
