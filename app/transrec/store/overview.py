"""What a person who looks over the store asks of it: how much it holds, and where something is."""

from datetime import datetime

import numpy as np
import orjson
import sqlalchemy as sa
from pydantic import BaseModel, JsonValue

from transrec.core.interest import DAY, HOUR
from transrec.store.database import Database
from transrec.store.sql import among, as_json
from transrec.store.tables import UNTIMED, counters, event_types, events, items, users

SAMPLE = 50_000
MAX_BINS = 100
MAX_TYPES = 4
MATCHES = 8
_BIN_SECONDS = [60, 600, HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 91 * DAY, 365 * DAY, 3650 * DAY]


class Timeline(BaseModel, use_attribute_docstrings=True):
    start: datetime
    bin_seconds: int
    counts: dict[str, list[int]]
    """For each of the commonest types. The empty name stands for all other events."""
    estimated: bool
    """Whether the counts come from a sample of the events."""


class Summary(BaseModel, use_attribute_docstrings=True):
    events: int
    users: int
    items: int
    timeline: Timeline | None
    """Null where no event has a time."""


class Entry(BaseModel):
    id: str
    attributes: dict[str, JsonValue]


class Matches(BaseModel):
    users: list[Entry]
    items: list[Entry]


_ACCOUNTS = sa.select(users.c.id, users.c.attributes).where(users.c.account.is_(None))
_ITEMS = sa.select(items.c.id, items.c.attributes).where(~items.c.deleted)


class Overview:
    def __init__(self, database: Database) -> None:
        self._database = database

    def summary(self) -> Summary:
        with self._database.snapshot() as connection:
            n_users, n_items = (
                connection.execute(query.with_only_columns(sa.func.count())).scalar_one()
                for query in (_ACCOUNTS, _ITEMS)
            )
            n_events = connection.execute(sa.select(counters.c.events)).scalar_one()
            return Summary(events=n_events, users=n_users, items=n_items, timeline=_timeline(connection))

    def search(self, text: str) -> Matches:
        """By part of an id or of an attribute, an exact id first. With no text, some from recent events."""
        with self._database.snapshot() as connection:
            return Matches(
                users=_search(connection, _ACCOUNTS, users, events.c.account_key, text),
                items=_search(connection, _ITEMS, items, events.c.item_key, text),
            )

    def describe_items(self, item_ids: list[str]) -> list[Entry]:
        with self._database.snapshot() as connection:
            return _entries(connection, _ITEMS.where(items.c.id.in_(item_ids)))


def _timeline(connection: sa.Connection) -> Timeline | None:
    """From a bounded sample, fetched by key, so that it takes no longer on a large log."""
    first, last = (connection.scalar(sa.select(end(events.c.arrival))) or 0 for end in (sa.func.min, sa.func.max))
    span = last - first + 1
    arrivals = first + np.random.default_rng(0).choice(span, min(span, SAMPLE), replace=False)
    sampled = sa.select(events.c.time, events.c.type_key).where(among(events.c.arrival, "arrivals"))
    rows = connection.execute(sampled.where(events.c.time != UNTIMED), {"arrivals": as_json(arrivals)}).all()
    if not rows:
        return None
    times, types = (np.array(column) for column in zip(*rows, strict=True))
    seconds = times / 1e6
    earliest = np.quantile(seconds, 0.001, method="lower")  # a stray date must not squeeze the rest into one bin
    width = next(width for width in _BIN_SECONDS if seconds.max() - earliest < width * (MAX_BINS - 1))
    start = earliest // width * width
    bins = ((seconds - start) // width).clip(0).astype(int)

    name_of = dict(connection.execute(sa.select(event_types.c.key, event_types.c.id)).all())
    keys, frequency = np.unique(types, return_counts=True)
    common = [key for key in keys[np.argsort(-frequency)][:MAX_TYPES] if name_of[key]]
    groups = {name_of[key]: types == key for key in common} | {"": ~np.isin(types, common)}
    counts = {
        name: np.rint(np.bincount(bins[chosen], minlength=bins.max() + 1) * span / len(arrivals)).astype(int).tolist()
        for name, chosen in groups.items()
        if chosen.any()
    }
    return Timeline(start=start, bin_seconds=int(width), counts=counts, estimated=span > SAMPLE)


def _search(connection: sa.Connection, query: sa.Select, table: sa.Table, key: sa.Column, text: str) -> list[Entry]:
    if not text:
        # Spread over the newest tenth, as the very last events of an imported file may all be one user's.
        last = connection.execute(sa.select(counters.c.arrival)).scalar_one()
        latest = sa.select(key).where(events.c.arrival.in_(range(last, 0, -1 - last // 200)[:20]))
        return _entries(connection, query.where(table.c.key.in_(latest)).limit(MATCHES))
    in_id = table.c.id.icontains(text, autoescape=True)
    in_attributes = table.c.attributes.icontains(as_json(text)[1:-1], autoescape=True)
    exact = _entries(connection, query.where(table.c.id == text))
    partial = query.where(table.c.id != text, in_id | in_attributes).limit(MATCHES - len(exact))
    return exact + _entries(connection, partial)


def _entries(connection: sa.Connection, query: sa.Select) -> list[Entry]:
    return [Entry(id=id_, attributes=orjson.loads(attributes)) for id_, attributes in connection.execute(query)]
