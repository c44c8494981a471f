"""Finding the keys of users, items and event types, all in one round trip."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, ScalarSelect, Table, func, literal_column, select

from transrec.core.arrays import Rows
from transrec.core.ids import UNKNOWN
from transrec.store.sql import as_json, elements, integers, joined_integers
from transrec.store.tables import counters, event_types, items, users

_KEY_IN = {users: func.coalesce(users.c.account, users.c.key), items: items.c.key, event_types: event_types.c.key}


def _keys_in(table: Table, key: ColumnElement[int]) -> ScalarSelect[str]:
    """A scan of one array has one order, so the keys come in that of the ids, and no id need be sent back."""
    ids = elements(f"{table.name}_ids").alias(f"{table.name}_ids")
    found = select(key).where(table.c.id == ids.c.value).correlate(ids).scalar_subquery()
    keys = joined_integers(func.coalesce(found, literal_column(str(UNKNOWN))))
    return select(keys).select_from(ids).scalar_subquery()


_KEYS = select(counters.c.rewrites, *(_keys_in(*pair) for pair in _KEY_IN.items()))


def find_keys(
    fetch: Callable[..., list[tuple[Any, ...]]], wanted: Mapping[Table, Sequence[str]]
) -> tuple[dict[Table, Rows], int]:
    """The key of each id or UNKNOWN, and the count of rewrites at that moment. A merged user has their account's."""
    # In their order, ids are found in half the time.
    orders = {table: sorted(range(len(ids)), key=ids.__getitem__) for table, ids in wanted.items()}
    asked = {table: as_json([ids[place] for place in orders[table]]) for table, ids in wanted.items()}
    rewrites, *answers = fetch(_KEYS, **{f"{table.name}_ids": asked.get(table, "[]") for table in _KEY_IN})[0]
    found = {table: np.empty(len(ids), np.int32) for table, ids in wanted.items()}
    for table, answer in zip(_KEY_IN, answers, strict=True):
        if table in wanted:
            found[table][orders[table]] = integers(answer)
    return found, rewrites
