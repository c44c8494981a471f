"""The event log."""

import struct
from collections.abc import Sequence
from datetime import timedelta
from itertools import accumulate, pairwise
from typing import Any

import orjson
import pyarrow as pa
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    LargeBinary,
    Row,
    Select,
    bindparam,
    delete,
    exists,
    literal,
    select,
    tuple_,
)

from transrec.core.errors import InvalidInput
from transrec.core.events import EPOCH, Added, Event, EventPage
from transrec.core.history import History
from transrec.core.interactions import Interactions
from transrec.store.database import Database
from transrec.store.erasures import now
from transrec.store.ingest import Outcome, batch_of, ingest
from transrec.store.interactions import read_interactions
from transrec.store.ledger import writing
from transrec.store.records import Decoder, unpack
from transrec.store.sql import among, as_json, joined_bytes
from transrec.store.tables import UNTIMED, counters, events, named_events, users
from transrec.store.users import account_of

_USERS_EXPIRED_AT_ONCE = 2_000
_CURSOR = struct.Struct(">q8s")

_COUNTS = select(counters.c.arrival, counters.c.events, counters.c.users)
_newer = (
    select(events.c.record)
    .where(events.c.arrival > bindparam("after"), events.c.arrival <= bindparam("until"))
    .order_by(events.c.arrival)
    .subquery()
)
_NEWER: Select[Any] = select(joined_bytes(_newer.c.record))


_merged = users.alias("merged")
_FORGET_EMPTY_USERS = delete(users).where(
    among(users.c.key, "keys"),
    users.c.attributes == "{}",
    ~exists().where(events.c.user_key == users.c.key),
    ~exists().where(_merged.c.account == users.c.key),
)


class Events:
    def __init__(self, database: Database, decoder: Decoder, retention_days: int | None) -> None:
        self._database = database
        self._decoder = decoder
        self._retention_days = retention_days

    def add(self, batch: Sequence[Event] | pa.Table) -> Added:
        """All or nothing. A table has columns of EVENT_SCHEMA, and its rows without a timestamp get none."""
        return _tally(self._ingest(batch if isinstance(batch, pa.Table) else batch_of(batch)))

    def add_together(self, batches: Sequence[Sequence[Event]]) -> list[Added]:
        """Add several callers' events in one commit."""
        outcomes = self._ingest(batch_of(*batches))
        return [_tally(outcomes[start:end]) for start, end in pairwise(accumulate(map(len, batches), initial=0))]

    def count(self) -> int:
        return int(self._database.fetch(_COUNTS)[0][1])

    def last_arrival(self) -> int:
        """Events are numbered from 1 as they are committed, so none up to this one is still to come."""
        return int(self._database.fetch(_COUNTS)[0][0])

    def after(self, arrival: int, limit: int = 1_000_000) -> tuple[History, int]:
        """The next events in order of arrival, with item keys for items, and the arrival to go on from."""
        until = max(arrival, min(arrival + limit, self.last_arrival()))
        packed = self._database.fetch(_NEWER, after=arrival, until=until)[0][0] if until > arrival else None
        return self._decoder.history(unpack(packed)), until

    def of_user(self, user_id: str, n: int, cursor: str | None = None) -> EventPage:
        """Newest first."""
        with self._database.snapshot() as connection:
            place = tuple_(events.c.time, events.c.record)
            page = select(events.c.arrival).where(events.c.user_key == account_of(connection, user_id).key)
            if cursor is not None:
                page = page.where(place < tuple_(*_place_of(cursor)))
            arrivals = connection.scalars(
                page.order_by(events.c.time.desc(), events.c.record.desc()).limit(n + 1)
            ).all()
            named = select(named_events).where(named_events.c.arrival.in_(arrivals[:n]))
            row_of = {row.arrival: row for row in connection.execute(named)}
        rows = [row_of[arrival] for arrival in arrivals[:n]]
        return EventPage(events=list(map(_event, rows)), next_cursor=_cursor(rows[-1]) if len(arrivals) > n else None)

    def interactions(self) -> Interactions:
        """The whole log at one moment. Its id maps cover the catalogue too."""
        with self._database.snapshot() as connection:
            return read_interactions(connection, self._decoder)

    def oldest_kept(self) -> int | None:
        """Where the retention period starts, in microseconds since 1970."""
        if self._retention_days is None:
            return None
        return max(UNTIMED, now() - self._retention_days * (timedelta(days=1) // timedelta(microseconds=1)))

    def expire(self) -> int:
        """Delete the events that are older than the retention period, and count them. Untimed events have no age.

        A user of whom nothing else is known goes too. It works in short turns, so that other writers get theirs.
        """
        if (oldest := self.oldest_kept()) is None:
            return 0
        old = (events.c.time > UNTIMED) & (events.c.time < oldest)
        expired = 0
        for first in range(0, self._database.fetch(_COUNTS)[0][2], _USERS_EXPIRED_AT_ONCE):
            with self._database.snapshot() as connection:
                span = users.c.key.between(first, first + _USERS_EXPIRED_AT_ONCE - 1)
                due = select(users.c.key).where(span, exists().where(events.c.user_key == users.c.key, old))
                keys = connection.scalars(due).all()
            if keys:
                with writing(self._database) as ledger:
                    theirs = delete(events).where(among(events.c.user_key, "keys"), old)
                    count = ledger.connection.execute(theirs, {"keys": as_json(keys)}).rowcount
                    ledger.counts["events"] -= count
                    ledger.touch(keys)
                    ledger.connection.execute(_FORGET_EMPTY_USERS, {"keys": as_json(keys)})
                expired += count
        return expired

    def _ingest(self, batch: pa.Table) -> bytes:
        """Each event's Outcome."""
        with writing(self._database) as ledger:
            return ingest(ledger, batch, self.oldest_kept()).tobytes()


def _event(row: Row[Any]) -> Event:
    fields = row._asdict()
    del fields["arrival"]
    time, context = fields.pop("time"), fields.pop("context")
    timestamp = None if time is None else EPOCH + timedelta(microseconds=time)
    return Event.model_construct(**fields, timestamp=timestamp, context=context and orjson.loads(context))


def _cursor(last: Row[Any]) -> str:
    return _CURSOR.pack(UNTIMED if last.time is None else last.time, last.arrival.to_bytes(8)).hex()


def _place_of(cursor: str) -> tuple[ColumnElement[int], ColumnElement[bytes]]:
    """A time, and the start of a record."""
    try:
        time, arrival = _CURSOR.unpack(bytes.fromhex(cursor))
    except (ValueError, struct.error):
        raise InvalidInput("cursor: not one of this route's. Send a next_cursor as it came.") from None
    return literal(time, BigInteger), literal(arrival, LargeBinary)


def _tally(outcomes: bytes) -> Added:
    added, duplicates = outcomes.count(Outcome.ADDED), outcomes.count(Outcome.DUPLICATE)
    return Added(added=added, duplicates=duplicates, skipped=len(outcomes) - added - duplicates)
