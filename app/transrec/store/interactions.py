"""Reading the whole log as arrays."""

import numpy as np
import orjson
import pyarrow as pa
from sqlalchemy import Connection, bindparam, select

from transrec.core.arrays import Rows
from transrec.core.attributes import Attributes, Context
from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.store.chunks import HISTORY
from transrec.store.records import RECORD, Decoder, count_of, in_order, unpack
from transrec.store.tables import counters, events, items, users

_USERS_AT_ONCE = 10_000
_CONTEXTS_AT_ONCE = 200_000
_NO_ATTRIBUTES: Attributes = {}

_USERS = select(users.c.id, users.c.attributes, *HISTORY).where(
    users.c.account.is_(None), users.c.key.between(bindparam("first"), bindparam("last"))
)
_CONTEXTS = select(events.c.arrival, events.c.context).where(
    events.c.context.is_not(None), events.c.arrival.between(bindparam("first"), bindparam("last"))
)


def read_interactions(connection: Connection, decoder: Decoder) -> Interactions:
    """An item's row is its key."""
    counts = connection.execute(select(counters)).one()._asdict()
    records, filled = np.empty(counts["events"], RECORD), 0
    user_ids, user_attributes, lengths = [], [], []
    for first in range(0, counts["users"], _USERS_AT_ONCE):
        span = {"first": first, "last": first + _USERS_AT_ONCE - 1}
        rows = connection.execute(_USERS.order_by(users.c.key), span).all()
        user_ids += [row[0] for row in rows]
        user_attributes += [_attributes(row[1]) for row in rows]
        sizes = np.array([count_of(row[2]) + count_of(row[3]) for row in rows], int)
        lengths += sizes.tolist()
        owners = np.repeat(np.arange(len(rows), dtype=np.int16), sizes)
        part = in_order(unpack(*(packed for row in rows for packed in row[2:])), owners)
        records[filled : filled + len(part)] = part
        filled += len(part)

    catalogue = connection.execute(select(items.c.id, items.c.attributes).order_by(items.c.key)).all()
    history, arrivals = decoder.history(records), records["arrival"].astype(np.int64)
    context_sets, contexts = _contexts(connection, counts["arrival"])
    return Interactions(
        user_ids=IdMap(user_ids),
        item_ids=IdMap([row.id for row in catalogue]),
        users=np.repeat(np.arange(len(lengths), dtype=np.int32), lengths),
        items=history.items,
        times=history.times,
        interest=history.interest,
        ratings=history.ratings,
        contexts=contexts[arrivals],
        arrivals=arrivals,
        context_sets=context_sets,
        item_attributes=[_attributes(row.attributes) for row in catalogue],
        user_attributes=user_attributes,
    )


def _attributes(text: str) -> Attributes:
    return _NO_ATTRIBUTES if text == "{}" else orjson.loads(text)


def _contexts(connection: Connection, last_arrival: int) -> tuple[list[Context], Rows]:
    """The distinct contexts, and by arrival each event's place among them."""
    place_of, places = {"{}": 0}, np.zeros(last_arrival + 1, np.int32)
    for first in range(1, last_arrival + 1, _CONTEXTS_AT_ONCE):
        if rows := connection.execute(_CONTEXTS, {"first": first, "last": first + _CONTEXTS_AT_ONCE - 1}).all():
            arrivals, texts = zip(*rows, strict=True)
            encoded = pa.array(texts).dictionary_encode()
            distinct = [place_of.setdefault(text, len(place_of)) for text in encoded.dictionary.to_pylist()]
            places[np.array(arrivals)] = np.array(distinct)[encoded.indices.to_numpy()]
    return [orjson.loads(text) for text in place_of], places
