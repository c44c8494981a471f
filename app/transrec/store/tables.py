"""The tables of the event log and the catalogue, which refer to each other by small integer keys."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    func,
    literal_column,
    select,
    text,
)

from transrec.store.database import IdText, metadata
from transrec.store.sql import no_bytes

UNTIMED = -(2**62)
"""The `time` of an event that has none. Unlike a null, it sorts first on both databases and equals itself."""


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


counters = Table(
    "counters",
    metadata,
    # One row. Holding its lock is the right to write any table here: see ledger.py.
    _counter("arrival"),  # the last that was given to an event
    _counter("revision"),  # the last that was given to a change of items
    _counter("events"),  # how many are stored
    _counter("users"),  # the next key of each of these three tables
    _counter("items"),
    _counter("event_types"),
    _counter("newest"),  # no event is later, so a later one is no duplicate
    _counter("last_refused"),  # the latest of any erasure, or 0
    _counter("rewrites"),  # of histories, by a merge, an erasure or expiry. Only then can an id lose its key.
)

users = Table(
    "users",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("id", IdText, nullable=False, unique=True),
    Column("account", Integer),  # the key of the user that this one was merged into
    Column("version", BigInteger, nullable=False),  # random, and new with every change
    Column("since", BigInteger, nullable=False),  # the next arrival when the user was first named
    Column("attributes", Text, nullable=False, server_default="{}"),  # JSON
    Column("recent", LargeBinary, nullable=False, server_default=no_bytes()),  # records in no chunk yet: see chunks.py
    Index(None, "account", sqlite_where=text("account IS NOT NULL"), postgresql_where=text("account IS NOT NULL")),
)

items = Table(
    "items",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),  # 0, 1, 2 and so on; rows are never removed
    Column("id", IdText, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False, index=True),  # of the write that last changed it
    Column("attributes", Text, nullable=False, server_default="{}"),  # JSON
    Column("hidden", Boolean, nullable=False, server_default="0"),
    Column("retired", Boolean, nullable=False, server_default="0"),
    Column("deleted", Boolean, nullable=False, server_default="0"),
)

event_types = Table(
    "event_types",
    metadata,
    Column("key", Integer, primary_key=True, autoincrement=False),
    Column("id", IdText, nullable=False, unique=True),  # the name; empty for an event without a type
)

events = Table(
    "events",
    metadata,
    Column("arrival", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("time", BigInteger, nullable=False),  # microseconds since 1970, or UNTIMED
    Column("account_key", Integer, nullable=False),
    Column("item_key", Integer, nullable=False),
    Column("type_key", Integer, nullable=False),
    Column("rating", Double),
    Column("value", Double),
    Column("context", Text),  # JSON
    Column("event_id", IdText),
    Column("recommendation_id", Text),
    Index(
        None,
        "event_id",
        unique=True,
        sqlite_where=text("event_id IS NOT NULL"),
        postgresql_where=text("event_id IS NOT NULL"),
    ),
)

chunks = Table(
    "chunks",
    metadata,
    # Some of one user's records. The times of a user's chunks may overlap.
    Column("user_key", Integer, primary_key=True),
    Column("latest", BigInteger, primary_key=True),  # of their times
    Column("arrival", BigInteger, primary_key=True),  # of one of them, which tells chunks apart
    Column("earliest", BigInteger, nullable=False),
    Column("records", LargeBinary, nullable=False),
)

erasures = Table(
    "erasures",
    metadata,
    Column("digest", IdText, primary_key=True),  # SHA-256 of the id of a user, or of one of their events
    Column("erased_at", BigInteger, nullable=False),  # microseconds since 1970
    Column("last_refused", BigInteger, nullable=False),  # the time up to which their events are not taken again
)

named_events = (
    select(
        events.c.arrival,
        users.c.id.label("user_id"),
        items.c.id.label("item_id"),
        func.nullif(events.c.time, literal_column(str(UNTIMED)), type_=BigInteger).label("time"),
        func.nullif(event_types.c.id, literal_column("''"), type_=Text).label("type"),
        *events.c["rating", "value", "context", "event_id", "recommendation_id"],
    )
    .join_from(events, users, users.c.key == events.c.account_key)
    .join(items, items.c.key == events.c.item_key)
    .join(event_types, event_types.c.key == events.c.type_key)
    .subquery("named_events")
)
"""Events with ids in place of keys."""
