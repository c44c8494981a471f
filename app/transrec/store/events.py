"""The event log."""

import struct
from collections.abc import Sequence
from datetime import timedelta
from itertools import accumulate, chain, groupby, pairwise
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from sqlalchemy import Row, Select, bindparam, delete, exists, or_, select

from transrec.core.arrays import Mask
from transrec.core.errors import InvalidInput
from transrec.core.events import EPOCH, Added, Event, EventPage
from transrec.core.history import History
from transrec.core.interactions import Interactions
from transrec.store.batch import Batch, Batches, batch_of, end_to_end
from transrec.store.chunks import HISTORY, owned, replace, whole
from transrec.store.database import Database
from transrec.store.erasures import now
from transrec.store.ingest import Outcome, ingest
from transrec.store.interactions import read_interactions
from transrec.store.ledger import writing
from transrec.store.lookup import find_keys
from transrec.store.records import Decoder, Records, in_order, microseconds, pack, unpack
from transrec.store.sql import among, as_json, integers, joined_integers, no_bytes
from transrec.store.tables import UNTIMED, chunks, counters, events, named_events, users
from transrec.store.users import account_of, delete_events

Request = Sequence[Event] | Batch
"""One caller's events, as they came or from `prepare`."""

_FEWEST_TO_PREPARE = 200
_USERS_EXPIRED_AT_ONCE = 2_000
_CURSOR = struct.Struct(">qQ")

_COUNTS = select(counters.c.arrival, counters.c.events, counters.c.users)
_newer = (
    select(*events.c["time", "item_key", "type_key"])
    .where(events.c.arrival > bindparam("after"), events.c.arrival <= bindparam("until"))
    .order_by(events.c.arrival)
    .subquery()
)
_NEWER: Select[Any] = select(*map(joined_integers, _newer.c))

_MAY_EXPIRE = select(users.c.key, *HISTORY).where(
    users.c.key.between(bindparam("first"), bindparam("last")),
    or_(
        users.c.recent != no_bytes(),
        exists().where(
            chunks.c.user_key == users.c.key, chunks.c.latest > UNTIMED, chunks.c.earliest < bindparam("oldest")
        ),
    ),
)
_merged = users.alias("merged")
_FORGET_EMPTY_USERS = delete(users).where(
    among(users.c.key, "keys"),
    users.c.account.is_(None),
    users.c.attributes == "{}",
    ~exists().where(chunks.c.user_key == users.c.key),
    ~exists().where(_merged.c.account == users.c.key),
)


class Events:
    def __init__(self, database: Database, decoder: Decoder, retention_days: int | None) -> None:
        self._database = database
        self._decoder = decoder
        self._retention_days = retention_days

    def add(self, batch: Sequence[Event] | pa.Table) -> Added:
        """All or nothing. A table has columns of EVENT_SCHEMA, and its rows without a timestamp get none."""
        if not isinstance(batch, pa.Table):
            return self.add_together([batch])[0]
        with writing(self._database) as ledger:
            return _tally(ingest(ledger, Batches().of(batch), self.oldest_kept()).tobytes())

    def gains_by_preparing(self, request: Sequence[Event]) -> bool:
        """A few events are not worth a query. SQLite would read anew the pages that its writer has at hand."""
        return len(request) >= _FEWEST_TO_PREPARE and not self._database.embedded

    def prepare(self, request: Sequence[Event]) -> Batch:
        """Do what needs no turn to write, so that it can be done during another's."""
        batch = batch_of(request)
        vocabularies = {table: vocabulary for table, (vocabulary, _) in batch.coded.items()}
        found, batch.rewrites = find_keys(self._database.fetch, {table: it.ids for table, it in vocabularies.items()})
        for table, keys in found.items():
            vocabularies[table].keys = keys
        return batch

    def add_together(self, requests: Sequence[Request]) -> list[Added]:
        """In one commit. Events without a timestamp happen now, a microsecond apart from request to request."""
        parts: list[Batch] = []
        for prepared, run in groupby(requests, lambda request: isinstance(request, Batch)):
            alike: list[Any] = list(run)
            parts += alike if prepared else [batch_of(list(chain.from_iterable(alike)))]
        sizes = list(map(len, requests))
        with writing(self._database) as ledger:
            batch = end_to_end(parts, ledger.counts["rewrites"])
            moments = (now() + np.arange(-len(sizes), 0)).repeat(sizes)
            outcomes = ingest(ledger, batch, self.oldest_kept(), moments).tobytes()
        return [_tally(outcomes[start:end]) for start, end in pairwise(accumulate(sizes, initial=0))]

    def count(self) -> int:
        return int(self._database.fetch(_COUNTS)[0][1])

    def last_arrival(self) -> int:
        """Events are numbered from 1 as they are committed, so none up to this one is still to come."""
        return int(self._database.fetch(_COUNTS)[0][0])

    def after(self, arrival: int, limit: int = 1_000_000) -> tuple[History, int]:
        """The next events in order of arrival, with item keys and no ratings, and the arrival to go on from."""
        until = max(arrival, min(arrival + limit, self.last_arrival()))
        columns = self._database.fetch(_NEWER, after=arrival, until=until)[0] if until > arrival else [None] * 3
        return self._decoder.history(pack(*map(integers, columns))), until

    def of_user(self, user_id: str, n: int, cursor: str | None = None) -> EventPage:
        """Newest first."""
        with self._database.snapshot() as connection:
            history = select(*HISTORY).select_from(users).where(users.c.key == account_of(connection, user_id).key)
            records = in_order(unpack(*connection.execute(history).one()))
            if cursor is not None:
                records = records[_before(cursor, records)]
            arrivals = records["arrival"][::-1][: n + 1].tolist()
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
        expired = 0
        for first in range(0, self._database.fetch(_COUNTS)[0][2], _USERS_EXPIRED_AT_ONCE):
            with self._database.snapshot() as connection:
                span = {"first": first, "last": first + _USERS_EXPIRED_AT_ONCE - 1, "oldest": oldest}
                owners, records = owned(connection.execute(_MAY_EXPIRE, span).all())
            if keys := np.unique(owners[_older(records, oldest)]).tolist():
                with writing(self._database) as ledger:
                    owners, records = whole(ledger, keys)
                    old = _older(records, oldest)
                    delete_events(ledger, records[old])
                    replace(ledger, keys, owners[~old], records[~old])
                    ledger.connection.execute(_FORGET_EMPTY_USERS, {"keys": as_json(keys)})
                expired += int(old.sum())
        return expired


def _event(row: Row[Any]) -> Event:
    fields = row._asdict()
    del fields["arrival"]
    time, context = fields.pop("time"), fields.pop("context")
    timestamp = None if time is None else EPOCH + timedelta(microseconds=time)
    return Event.model_construct(**fields, timestamp=timestamp, context=context and orjson.loads(context))


def _cursor(last: Row[Any]) -> str:
    return _CURSOR.pack(UNTIMED if last.time is None else last.time, last.arrival).hex()


def _before(cursor: str, records: Records) -> Mask:
    try:
        time, arrival = _CURSOR.unpack(bytes.fromhex(cursor))
    except (ValueError, struct.error):
        raise InvalidInput("cursor: not one of this route's. Send a next_cursor as it came.") from None
    times = microseconds(records)
    return (times < time) | (times == time) & (records["arrival"] < arrival)


def _older(records: Records, oldest_kept: int) -> Mask:
    times = microseconds(records)
    return (times > UNTIMED) & (times < oldest_kept)


def _tally(outcomes: bytes) -> Added:
    added, duplicates = outcomes.count(Outcome.ADDED), outcomes.count(Outcome.DUPLICATE)
    return Added(added=added, duplicates=duplicates, skipped=len(outcomes) - added - duplicates)
