"""Checked events as columns, whether they were posted or come from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from operator import itemgetter

import numpy as np
import pyarrow as pa

from transrec.core.arrays import Rows
from transrec.core.events import EPOCH, Event
from transrec.core.ids import UNKNOWN
from transrec.store.erasures import now
from transrec.store.sql import sorted_json
from transrec.store.tables import UNTIMED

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
_EXTRAS = {"rating": float, "value": float, "context": object, "event_id": object, "recommendation_id": object}
_NAMES = EVENT_SCHEMA.names
_MICROSECOND = timedelta(microseconds=1)
_MOST_ITEMS_MET = 1_000_000


@dataclass
class Vocabulary:
    """Distinct ids in order of first sight, and the keys that a turn to write has found for them."""

    ids: list[str] = field(default_factory=list)
    keys: Rows = field(default_factory=lambda: np.empty(0, np.int32))

    def without_keys(self, places: Rows) -> Rows:
        """Those of these places whose keys are still to be found, each once and in order."""
        used = np.bincount(places) > 0
        self.keys = np.concatenate([self.keys, np.full(max(0, len(used) - len(self.keys)), UNKNOWN, np.int32)])
        return (used & (self.keys[: len(used)] == UNKNOWN)).nonzero()[0]


Coded = tuple[Vocabulary, Rows]
"""A column of ids, as each one's place in a vocabulary."""


@dataclass
class Batch:
    times: Rows  # microseconds since 1970, or UNTIMED
    users: Coded
    items: Coded
    types: Coded  # the empty name is no type
    extras: dict[str, np.ndarray]  # the other fields that any event has, with NaN or None where one lacks it

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Rows) -> "Batch":
        coded = ((vocabulary, places[rows]) for vocabulary, places in (self.users, self.items, self.types))
        return Batch(self.times[rows], *coded, extras={name: values[rows] for name, values in self.extras.items()})


def batch_of(*requests: Sequence[Event]) -> Batch:
    """Events without a timestamp happen now, a microsecond apart from request to request."""
    rows = [vars(event) for request in requests for event in request]
    columns = {name: list(map(itemgetter(name), rows)) for name in _NAMES}
    times = [
        (event.timestamp - EPOCH) // _MICROSECOND if event.timestamp else moment
        for moment, request in enumerate(requests, now() - len(requests))
        for event in request
    ]
    columns["context"] = [sorted_json(context) if context else None for context in columns["context"]]
    return Batch(
        np.array(times, np.int64),
        *map(_coded, (columns["user_id"], columns["item_id"], [name or "" for name in columns["type"]])),
        extras={
            name: np.array(columns[name], kind)
            for name, kind in _EXTRAS.items()
            if columns[name].count(None) < len(rows)
        },
    )


def _coded(ids: Sequence[str]) -> Coded:
    place_of: dict[str, int] = {}
    places = [place_of.setdefault(id_, len(place_of)) for id_ in ids]
    return Vocabulary(list(place_of)), np.array(places, np.int32)


class Batches:
    """Makes those of one turn to write from tables. They share their items, so that each is looked up once."""

    def __init__(self) -> None:
        self._items = _Encoder()

    def of(self, table: pa.Table) -> Batch:
        """It has a user_id, an item_id and any other columns of EVENT_SCHEMA. A row without a timestamp gets none."""
        given = dict(zip(table.column_names, table.columns, strict=True))
        table = pa.table([given.get(name, pa.nulls(len(table))) for name in _NAMES], schema=EVENT_SCHEMA)
        if len(self._items.vocabulary.ids) > _MOST_ITEMS_MET:
            self._items = _Encoder()
        return Batch(
            table["timestamp"].cast(pa.int64()).fill_null(UNTIMED).to_numpy(),
            _Encoder().encode(table["user_id"]),
            self._items.encode(table["item_id"]),
            _Encoder().encode(table["type"].fill_null("")),
            {name: table[name].to_numpy() for name in _EXTRAS if table[name].null_count < len(table)},
        )


class _Encoder:
    """Its vocabulary only grows, so one batch can be stored while the next is made."""

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self._ids = pa.array([], pa.string())

    def encode(self, ids: pa.ChunkedArray) -> Coded:
        met = len(self._ids)
        encoded = pa.concat_arrays([self._ids, *ids.chunks]).dictionary_encode()
        self._ids = encoded.dictionary
        self.vocabulary.ids += self._ids[met:].tolist()
        return self.vocabulary, encoded.indices[met:].to_numpy()
