"""A record is a packed copy of what models read of an event.

The database holds records end to end and NumPy reads them as they are, so no Python runs for each event.
The layout is part of the stored format: changing it takes a migration.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.interest import Interest
from transrec.store.database import Database
from transrec.store.tables import UNTIMED, event_types

RECORD = np.dtype([("arrival", ">i8"), ("time", "<f8"), ("item", "<i4"), ("rating", "<f4"), ("type", "<u2")])
Records = NDArray[Any]

_TYPE_NAMES = select(event_types.c.id).order_by(event_types.c.key)


def pack(times: Rows, item_keys: Rows, type_keys: Rows, ratings: Floats | float = np.nan) -> Records:
    """From the columns of events. Their arrivals are left at 0."""
    records = np.zeros(len(times), RECORD)
    records["time"] = np.where(times == UNTIMED, np.nan, times / 1e6)
    records["item"], records["type"], records["rating"] = item_keys, type_keys, ratings
    return records


def unpack(*packed: bytes | memoryview | None) -> Records:
    return np.frombuffer(b"".join(filter(None, packed)), RECORD)


def joined(*parts: Records) -> Records:
    """`np.concatenate` would change their byte order, and copy them a field at a time."""
    return unpack(*(part.view(np.uint8).data for part in parts))


def count_of(packed: bytes | None) -> int:
    return len(packed or b"") // RECORD.itemsize


def split(records: Records, bounds: Rows) -> list[bytearray]:
    """Packed, from each bound to the next. sqlite3 binds a bytearray at once, but looks for an adapter for bytes."""
    packed = bytearray(records.view(np.uint8).data)
    return [packed[start:end] for start, end in pairwise((bounds * RECORD.itemsize).tolist())]


def microseconds(records: Records) -> Rows:
    """Their times as the events table has them."""
    return np.where(np.isnan(records["time"]), UNTIMED, np.rint(records["time"] * 1e6)).astype(np.int64)


def in_order(records: Records, *users: Rows) -> Records:
    """By time and then by arrival, the untimed first. Given each record's user, by that before all."""
    return records.take(np.lexsort((records["arrival"], np.fmax(records["time"], -np.inf), *users)))


class Decoder:
    """Reads records under today's table of event types, so a change to that table applies to past events too."""

    def __init__(self, database: Database, interest_of: Mapping[str, Interest]) -> None:
        self._database = database
        self._interest_of = {name.casefold(): interest for name, interest in interest_of.items()}
        self._by_key = np.zeros(0, np.int8)

    def history(self, records: Records) -> History:
        """With item keys for items."""
        interest = self._interest(records["type"])
        return History(records["item"].copy(), records["time"].copy(), interest, records["rating"].copy())

    def _interest(self, keys: Rows) -> Rows:
        try:
            return self._by_key.take(keys)
        except IndexError:
            names = (name.casefold() for (name,) in self._database.fetch(_TYPE_NAMES))
            self._by_key = by_key = np.array([self._interest_of.get(name, Interest.STRONG) for name in names], np.int8)
            return by_key.take(keys)
