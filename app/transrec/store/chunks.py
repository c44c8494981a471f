"""Each user's records, kept so that a history is a few rows to read, and a batch is a few pages to write.

An index of events by user would have a batch change one page for every user in it. Instead, new records wait in the
user's own row, which each event changes anyway. Once enough have gathered, they move to a chunk at the end of a table.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, delete, func, literal_column, select

from transrec.core.arrays import Rows
from transrec.store.ledger import Ledger
from transrec.store.records import RECORD, Records, count_of, joined, microseconds, split, unpack
from transrec.store.sql import among, as_json, elements, integer_at, integers, joined_bytes, joined_integers
from transrec.store.tables import chunks, users

MIN_CHUNK = 6
"""With fewer, a history is more rows to read. With more, a batch finds its users on more pages."""
MAX_CHUNK = 64
"""PostgreSQL would compress a row of over 2 kB, and keep it in another table."""

Owned = tuple[Rows, Records]
"""The key of each record's user, and the records."""


def _in_chunks(*conditions: ColumnElement[bool]) -> ColumnElement[bytes]:
    return select(joined_bytes(chunks.c.records)).where(*conditions).correlate_except(chunks).scalar_subquery()


HISTORY = (_in_chunks(chunks.c.user_key == users.c.key), users.c.recent)
"""For a query of `users`: two columns that together hold each one's records, in no order."""

_CHOSEN = among(users.c.key, "keys")
_RECENT = select(
    joined_integers(users.c.key), joined_integers(func.length(users.c.recent)), joined_bytes(users.c.recent)
).where(_CHOSEN)
_WHOLE = select(users.c.key, *HISTORY).where(_CHOSEN)
_spans = elements("spans")
_user, _first, _last = (integer_at(_spans.c.value, literal_column(place)) for place in "012")
_AROUND = select(
    _user,
    _in_chunks(chunks.c.user_key == _user, chunks.c.latest >= _first, chunks.c.earliest <= _last),
    select(users.c.recent).where(users.c.key == _user).correlate(_spans).scalar_subquery(),
).select_from(_spans)
_DELETE = delete(chunks).where(among(chunks.c.user_key, "keys"))


def owned(rows: Sequence[Sequence[Any]]) -> Owned:
    """From rows of a key and packed records."""
    if not rows:
        return np.empty(0, np.int32), unpack()
    keys, *columns = zip(*rows, strict=True)
    packed = [part for column in columns for part in column]
    return np.repeat(np.array(keys * len(columns), np.int32), list(map(count_of, packed))), unpack(*packed)


def whole(ledger: Ledger, keys: Rows | Sequence[int]) -> Owned:
    return owned(ledger.fetch(_WHOLE, keys=as_json(keys)))


def around(ledger: Ledger, user_keys: Rows, times: Rows) -> Owned:
    """At least each user's stored records from the first to the last of their times here."""
    if not len(user_keys):
        return owned([])
    order = np.argsort(user_keys)
    keys, starts = np.unique(user_keys[order], return_index=True)
    spans = [keys, np.minimum.reduceat(times[order], starts), np.maximum.reduceat(times[order], starts)]
    return owned(ledger.fetch(_AROUND, spans=as_json(np.column_stack(spans))))


def append(ledger: Ledger, user_keys: Rows, records: Records, first_new_user: int) -> None:
    """Add records to their users' histories, and give those a new version. New users have one already."""
    known = _distinct(user_keys[user_keys < first_new_user])
    waiting_keys, waiting = _recent(ledger, known)
    user_keys, records = _by_user(np.concatenate([waiting_keys, user_keys]), joined(waiting, records))
    counts = user_keys.searchsorted(user_keys, "right") - user_keys.searchsorted(user_keys)
    stay = (counts < MIN_CHUNK) & (user_keys < first_new_user)
    _add_chunks(ledger, user_keys[~stay], records.compress(~stay))
    bounds = user_keys[stay].searchsorted(np.concatenate([known, [first_new_user]]))
    ledger.set_recent(known, split(records.compress(stay), bounds))


def replace(ledger: Ledger, keys: Sequence[int], user_keys: Rows, records: Records) -> None:
    """Make these records all that the users of `keys` have, and give each a new version."""
    ledger.counts["rewrites"] += 1
    ledger.fetch(_DELETE, keys=as_json(keys))
    order = np.argsort(microseconds(records), kind="stable")
    _add_chunks(ledger, *_by_user(user_keys[order], records[order]))
    ledger.set_recent(np.sort(keys), [bytearray()] * len(keys))


def _recent(ledger: Ledger, keys: Rows) -> Owned:
    if not len(keys):
        return owned([])
    found, sizes, packed = ledger.fetch(_RECENT, keys=as_json(keys))[0]
    return integers(found).repeat(integers(sizes) // RECORD.itemsize), unpack(packed)


def _distinct(keys: Rows) -> Rows:
    """In order. `np.unique` takes ten times as long."""
    keys = np.sort(keys)
    return keys[keys.searchsorted(keys) == np.arange(len(keys))]


def _by_user(user_keys: Rows, records: Records) -> Owned:
    order = np.argsort(user_keys, kind="stable")
    return user_keys[order], records.take(order)


def _add_chunks(ledger: Ledger, user_keys: Rows, records: Records) -> None:
    """The records are in order of user."""
    if not len(records):
        return
    places = np.arange(len(records)) - user_keys.searchsorted(user_keys)
    starts, times = (places % MAX_CHUNK == 0).nonzero()[0], microseconds(records)
    rows = {
        "user_key": user_keys[starts],
        "latest": np.maximum.reduceat(times, starts),
        "arrival": records["arrival"][starts].astype(np.int64),
        "earliest": np.minimum.reduceat(times, starts),
        "records": split(records, np.concatenate([starts, [len(records)]])),
    }
    ledger.insert(chunks, rows)
