"""Checked events as columns, whether they were posted or come from a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from operator import itemgetter

import numpy as np
import pyarrow as pa
from sqlalchemy import Table

from transrec.core.arrays import Rows
from transrec.core.events import EPOCH, Event
from transrec.core.ids import UNKNOWN
from transrec.store.sql import sorted_json
from transrec.store.tables import UNTIMED, event_types, items, users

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
    """Ids in order of first sight, and the keys that have been found for them."""

    ids: list[str] = field(default_factory=list)
    keys: Rows = field(default_factory=lambda: np.empty(0, np.int32))

    def first_keys(self, count: int) -> Rows:
        """With UNKNOWN for those that are still to be found."""
        if count > len(self.keys):
            self.keys = np.concatenate([self.keys, np.full(count - len(self.keys), UNKNOWN, np.int32)])
        return self.keys[:count]

    def without_keys(self, places: Rows) -> Rows:
        """Each once, and in order."""
        used = np.bincount(places) > 0
        return (used & (self.first_keys(len(used)) == UNKNOWN)).nonzero()[0]


Coded = tuple[Vocabulary, Rows]
"""A column of ids, as each one's place in a vocabulary."""


@dataclass
class Batch:
    times: Rows  # microseconds since 1970, or UNTIMED
    coded: dict[Table, Coded]  # of users, items and event_types. The empty name is no type.
    extras: dict[str, np.ndarray]  # the other fields that any event has, with NaN or None where one lacks it
    rewrites: int | None = None  # their count when the keys were found, if that was before the turn to write

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: Rows) -> "Batch":
        coded = {table: (vocabulary, places[rows]) for table, (vocabulary, places) in self.coded.items()}
        return Batch(self.times[rows], coded, {name: values[rows] for name, values in self.extras.items()})


def batch_of(events: Sequence[Event]) -> Batch:
    rows = list(map(vars, events))
    columns = {name: list(map(itemgetter(name), rows)) for name in _NAMES}
    times = [(time - EPOCH) // _MICROSECOND if time else UNTIMED for time in columns["timestamp"]]
    ids = {users: columns["user_id"], items: columns["item_id"], event_types: [name or "" for name in columns["type"]]}
    columns["context"] = [sorted_json(context) if context else None for context in columns["context"]]
    given = [name for name in _EXTRAS if columns[name].count(None) < len(rows)]
    return Batch(
        np.array(times, np.int64),
        {table: _coded(column) for table, column in ids.items()},
        {name: np.array(columns[name], _EXTRAS[name]) for name in given},
    )


def end_to_end(batches: Sequence[Batch], rewrites: int) -> Batch:
    """One batch, with those of their keys that still hold at this count of rewrites."""
    if len(batches) == 1 and batches[0].rewrites is None:
        return batches[0]
    coded = {}
    for table in batches[0].coded:
        whole, keys, places = Vocabulary(), [], []
        for batch in batches:
            vocabulary, own_places = batch.coded[table]
            places.append(own_places + len(whole.ids))
            keys.append((vocabulary if batch.rewrites == rewrites else Vocabulary()).first_keys(len(vocabulary.ids)))
            whole.ids += vocabulary.ids
        whole.keys = np.concatenate(keys)
        coded[table] = whole, np.concatenate(places)
    extras = {
        name: np.concatenate([batch.extras.get(name, np.full(len(batch), None, kind)) for batch in batches])
        for name, kind in _EXTRAS.items()
        if any(name in batch.extras for batch in batches)
    }
    return Batch(np.concatenate([batch.times for batch in batches]), coded, extras)


def _coded(ids: Sequence[str]) -> Coded:
    place_of: dict[str, int] = {}
    places = [place_of.setdefault(id_, len(place_of)) for id_ in ids]
    return Vocabulary(list(place_of)), np.array(places, np.int32)


class Batches:
    """Makes those of one turn to write from tables. They share their items, so that each is looked up once."""

    def __init__(self) -> None:
        self._items = _Encoder()

    def of(self, table: pa.Table) -> Batch:
        """It has a user_id, an item_id and any other columns of EVENT_SCHEMA."""
        given = dict(zip(table.column_names, table.columns, strict=True))
        table = pa.table([given.get(name, pa.nulls(len(table))) for name in _NAMES], schema=EVENT_SCHEMA)
        if len(self._items.vocabulary.ids) > _MOST_ITEMS_MET:
            self._items = _Encoder()
        return Batch(
            table["timestamp"].cast(pa.int64()).fill_null(UNTIMED).to_numpy(),
            {
                users: _Encoder().encode(table["user_id"]),
                items: self._items.encode(table["item_id"]),
                event_types: _Encoder().encode(table["type"].fill_null("")),
            },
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
