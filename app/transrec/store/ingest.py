"""Adding a batch of events: the same steps for one posted event and for a part of a file."""

from dataclasses import replace
from enum import IntEnum

import numpy as np
from sqlalchemy import select

from transrec.core.arrays import Mask, Rows
from transrec.store import chunks
from transrec.store.batch import Batch
from transrec.store.erasures import erased, erased_events
from transrec.store.ledger import Ledger
from transrec.store.records import Records, joined, pack
from transrec.store.sql import among, as_json
from transrec.store.tables import UNTIMED, events, users

_MIXERS = np.array([0x1E3779B97F4A7C15, 1, 0x42B2AE3D27D4EB4F])
_KNOWN_IDS = select(events.c.event_id).where(among(events.c.event_id, "ids"))


class Outcome(IntEnum):
    ADDED = 0
    DUPLICATE = 1
    ERASED = 2  # from before its user was erased
    EXPIRED = 3  # older than the retention period


def ingest(ledger: Ledger, batch: Batch, oldest_kept: int | None, moments: Rows | None = None) -> Rows:
    """Store the new events of a batch, in its order, and return each one's Outcome.

    Given a moment for each event, those without a time happen then.
    """
    outcomes = np.zeros(len(batch), np.int8)
    if moments is not None:
        if ledger.counts["last_refused"]:
            outcomes[_sent_again_after_erasure(ledger, batch)] = Outcome.ERASED
        batch = replace(batch, times=np.where(batch.times == UNTIMED, moments, batch.times))
    times = batch.times
    if oldest_kept is not None:
        outcomes[(times != UNTIMED) & (times < oldest_kept)] = Outcome.EXPIRED
    if ledger.counts["last_refused"] and (times <= ledger.counts["last_refused"]).any():
        outcomes[_before_erasure(ledger, batch)] = Outcome.ERASED
    if "event_id" in batch.extras:
        rows = np.flatnonzero(_named(batch) & (outcomes == Outcome.ADDED))
        outcomes[rows[_repeated_ids(ledger, batch.extras["event_id"][rows].tolist())]] = Outcome.DUPLICATE
    rows = (outcomes == Outcome.ADDED.value).nonzero()[0]
    if len(rows):
        outcomes[rows[~_store(ledger, batch if len(rows) == len(batch) else batch.take(rows))]] = Outcome.DUPLICATE
    return outcomes


def repeats(user_keys: Rows, records: Records) -> Mask:
    """Which records have the user, item, type and time of an earlier one."""
    # As bits, one unknown time equals another.
    identity = np.array(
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


def _store(ledger: Ledger, batch: Batch) -> Mask:
    """Store the events but those that have no event_id and repeat another. Returns which were stored."""
    first_new_user, times = ledger.counts["users"], batch.times
    user_keys, item_keys, type_keys = _keys(ledger, batch)
    records = pack(times, item_keys, type_keys, batch.extras.get("rating", np.nan))

    unnamed = ~_named(batch)
    doubtful = unnamed & (user_keys < first_new_user) & (times <= ledger.counts["newest"])
    stored_users, stored = chunks.around(ledger, user_keys[doubtful], times[doubtful])
    repeated = repeats(np.concatenate([stored_users, user_keys]), joined(stored, records))
    new = ~(unnamed & repeated[len(stored) :])

    records = records.compress(new)
    records["arrival"] = arrivals = ledger.counts["arrival"] + 1 + np.arange(len(records))
    columns = {"time": times, "account_key": user_keys, "item_key": item_keys, "type_key": type_keys} | batch.extras
    ledger.insert(events, {"arrival": arrivals} | {name: values[new] for name, values in columns.items()})
    ledger.counts["arrival"] += len(records)
    ledger.counts["events"] += len(records)
    ledger.counts["newest"] = max(ledger.counts["newest"], int(times.max()))
    chunks.append(ledger, user_keys[new], records, first_new_user)
    return new


def _keys(ledger: Ledger, batch: Batch) -> list[Rows]:
    """Of each event's user, item and type."""
    columns = batch.coded
    unmet = {table: vocabulary.without_keys(places) for table, (vocabulary, places) in columns.items()}
    ids = {table: list(map(columns[table][0].ids.__getitem__, places.tolist())) for table, places in unmet.items()}
    for table, keys in zip(columns, ledger.keys(ids), strict=True):
        columns[table][0].keys[unmet[table]] = keys
    return [vocabulary.keys[places] for vocabulary, places in columns.values()]


def _named(batch: Batch) -> Mask:
    """Which events have an event_id."""
    return batch.extras["event_id"].astype(bool) if "event_id" in batch.extras else np.zeros(len(batch), bool)


def _before_erasure(ledger: Ledger, batch: Batch) -> Mask:
    vocabulary, places = batch.coded[users]
    last_refused = erased(ledger.connection, vocabulary.ids)
    return batch.times <= np.array([last_refused.get(id_, UNTIMED - 1) for id_ in vocabulary.ids], np.int64)[places]


def _sent_again_after_erasure(ledger: Ledger, batch: Batch) -> list[int]:
    """With no time of its own, such an event would pass for a later one."""
    rows = np.flatnonzero(_named(batch) & (batch.times == UNTIMED)).tolist()
    event_ids = [batch.extras["event_id"][row] for row in rows]
    gone = erased_events(ledger.connection, event_ids) if rows else ()
    return [row for row, event_id in zip(rows, event_ids, strict=True) if event_id in gone]


def _repeated_ids(ledger: Ledger, event_ids: list[str]) -> Mask:
    seen = {event_id for (event_id,) in ledger.fetch(_KNOWN_IDS, ids=as_json(event_ids))}
    repeated = []
    for event_id in event_ids:
        repeated.append(event_id in seen)
        seen.add(event_id)
    return np.array(repeated, bool)
