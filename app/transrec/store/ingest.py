"""Adding a batch of events: the same steps for one posted event and for a part of a file."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
from sqlalchemy import select

from transrec.core.arrays import Mask, Rows
from transrec.core.events import Event
from transrec.store import chunks
from transrec.store.erasures import erased, now
from transrec.store.ledger import Ledger
from transrec.store.records import Records, joined, pack
from transrec.store.sql import among, as_json, sorted_json
from transrec.store.tables import UNTIMED, event_types, events, items, users

EVENT_SCHEMA = pa.schema(
    {
        "user_id": pa.string(),
        "item_id": pa.string(),
        "timestamp": pa.timestamp("us", "UTC"),
        "type": pa.string(),
        "rating": pa.float64(),
        "value": pa.float64(),
        "context": pa.string(),  # JSON
        "event_id": pa.string(),
        "recommendation_id": pa.string(),
    }
)
_STORED_AS_SENT = ("rating", "value", "context", "event_id", "recommendation_id")

_MOST_ITEMS_MET = 1_000_000
_NO_TYPE, _NO_TIME = pa.scalar(""), pa.scalar(UNTIMED)
_MIXERS = np.array([0x1E3779B97F4A7C15, 1, 0x42B2AE3D27D4EB4F])
_KNOWN_IDS = select(events.c.event_id).where(among(events.c.event_id, "ids"))


class Outcome(IntEnum):
    ADDED = 0
    DUPLICATE = 1
    ERASED = 2  # from before its user was erased
    EXPIRED = 3  # older than the retention period


def batch_of(*requests: Sequence[Event]) -> pa.Table:
    """Posted events as a table. Those without a timestamp happen now, a microsecond apart from request to request."""
    rows = [vars(event) for request in requests for event in request]
    columns = {name: [row[name] for row in rows] for name in EVENT_SCHEMA.names}
    columns["timestamp"] = [
        event.timestamp or moment for moment, request in enumerate(requests, now() - len(requests)) for event in request
    ]
    columns["context"] = [sorted_json(context) if context else None for context in columns["context"]]
    return pa.table(columns, schema=EVENT_SCHEMA)


def ingest(ledger: Ledger, batch: pa.Table, oldest_kept: int | None) -> Rows:
    """Store the new events of a checked batch, in its order, and return each row's Outcome.

    The batch has a user_id and an item_id, and any other columns of EVENT_SCHEMA.
    """
    if batch.schema != EVENT_SCHEMA:
        given = dict(zip(batch.column_names, batch.columns, strict=True))
        batch = pa.table([given.get(name, pa.nulls(len(batch))) for name in EVENT_SCHEMA.names], schema=EVENT_SCHEMA)
    times = batch["timestamp"].cast(pa.int64()).fill_null(_NO_TIME).to_numpy()
    outcomes = np.full(len(batch), Outcome.ADDED, np.int8)
    if oldest_kept is not None:
        outcomes[(times != UNTIMED) & (times < oldest_kept)] = Outcome.EXPIRED
    if ledger.counts["last_refused"] and (times <= ledger.counts["last_refused"]).any():
        outcomes[_before_erasure(ledger, batch["user_id"], times)] = Outcome.ERASED
    if batch["event_id"].null_count < len(batch):
        rows = np.flatnonzero(batch["event_id"].is_valid().to_numpy() & (outcomes == Outcome.ADDED))
        outcomes[rows[_repeated_ids(ledger, batch["event_id"].take(rows))]] = Outcome.DUPLICATE
    rows = np.flatnonzero(outcomes == Outcome.ADDED)
    if len(rows):
        remaining = batch if len(rows) == len(batch) else batch.take(rows)
        outcomes[rows[~_store(ledger, remaining, times[rows])]] = Outcome.DUPLICATE
    return outcomes


def repeats(user_keys: Rows, records: Records) -> Mask:
    """Which records have the user, item, type and time of an earlier one."""
    # As bits, one unknown time equals another.
    identity = np.stack(
        [records["item"].astype(np.int64) << 16 | records["type"], records["time"].view(np.int64), user_keys]
    )
    repeated = np.zeros(len(records), bool)
    hashes = np.sort(_MIXERS @ identity)
    if (hashes[1:] != hashes[:-1]).all():  # The usual case, for a tenth of the work.
        return repeated
    order = np.lexsort(identity)
    identity = identity[:, order]
    repeated[order[1:]] = (identity[:, 1:] == identity[:, :-1]).all(axis=0)
    return repeated


def _store(ledger: Ledger, batch: pa.Table, times: Rows) -> Mask:
    """Store the events but those that have no event_id and repeat another. Returns which were stored."""
    first_new_user = ledger.counts["users"]
    user_keys, item_keys, type_keys = _keys(ledger, batch)
    records = pack(times, item_keys, type_keys, batch["rating"].to_numpy())

    unnamed, known = batch["event_id"].is_null().to_numpy(), user_keys < first_new_user
    doubtful = unnamed & known & (times <= ledger.counts["newest"])
    stored_users, stored = chunks.around(ledger, user_keys[doubtful], times[doubtful])
    repeated = repeats(np.concatenate([stored_users, user_keys]), joined(stored, records))
    new = ~(unnamed & repeated[len(stored) :])

    records = records.compress(new)
    arrivals = ledger.counts["arrival"] + 1 + np.arange(len(records))
    records["arrival"] = arrivals
    columns = {
        "arrival": arrivals,
        "time": times[new],
        "account_key": user_keys[new],
        "item_key": item_keys[new],
        "type_key": type_keys[new],
    }
    extras = {name: batch[name].filter(new) for name in _STORED_AS_SENT if batch[name].null_count < len(batch)}
    ledger.insert(events, pa.table(columns | extras))
    ledger.counts["arrival"] += len(records)
    ledger.counts["events"] += len(records)
    ledger.counts["newest"] = max(ledger.counts["newest"], int(times.max()))
    chunks.append(ledger, user_keys[new], records, first_new_user)
    return new


def _distinct(ids: pa.ChunkedArray) -> tuple[pa.Array, Rows]:
    """The distinct ids in order of first sight, and each row's place among them."""
    encoded = ids.combine_chunks().dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def _keys(ledger: Ledger, batch: pa.Table) -> tuple[Rows, Rows, Rows]:
    """Of each event's user, item and type."""
    met_ids, met_keys = ledger.met_items
    user_ids, user_places = _distinct(batch["user_id"])
    item_ids, item_places = _distinct(pa.chunked_array([met_ids, *batch["item_id"].chunks]))
    types, type_places = _distinct(batch["type"].fill_null(_NO_TYPE))
    user_keys, item_keys, type_keys = ledger.keys(
        {users: user_ids.tolist(), items: item_ids[len(met_ids) :].tolist(), event_types: types.tolist()}
    )
    item_keys = np.concatenate([met_keys, item_keys])
    ledger.met_items = item_ids[:_MOST_ITEMS_MET], item_keys[:_MOST_ITEMS_MET]
    return user_keys[user_places], item_keys[item_places[len(met_ids) :]], type_keys[type_places]


def _before_erasure(ledger: Ledger, user_ids: pa.ChunkedArray, times: Rows) -> Mask:
    distinct, places = _distinct(user_ids)
    distinct = distinct.tolist()
    last_refused = erased(ledger.connection, distinct)
    return times <= np.array([last_refused.get(user_id, UNTIMED - 1) for user_id in distinct], np.int64)[places]


def _repeated_ids(ledger: Ledger, event_ids: pa.ChunkedArray) -> Mask:
    distinct, places = _distinct(event_ids)
    distinct = distinct.tolist()
    known = {event_id for (event_id,) in ledger.fetch(_KNOWN_IDS, ids=as_json(distinct))}
    repeated = np.ones(len(places), bool)
    repeated[np.unique(places, return_index=True)[1]] = [event_id in known for event_id in distinct]
    return repeated
