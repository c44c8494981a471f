"""Rows in the binary format of PostgreSQL's COPY, made a column at a time. psycopg would take a value at a time."""

from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import BigInteger, Boolean, Double, Integer, Table

from transrec.store.driver import Columns, length_of

HEAD, TAIL = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_NULL = b"\xff\xff\xff\xff"
_NOTHING = pa.scalar(b"")
_NUMBERS = {Boolean: "?", Integer: ">i4", BigInteger: ">i8", Double: ">f8"}


def binary_rows(table: Table, columns: Columns) -> memoryview:
    """Each row is its number of fields, then each field's length and bytes."""
    parts = [np.full(length_of(columns), len(columns), ">i2")]
    for name, values in columns.items():
        parts += _field(values, _NUMBERS.get(type(table.c[name].type)))
    # NumPy lays parts of one size side by side, far faster than Arrow joins them.
    runs = (
        [_as_binary(_packed(list(run)))] if even else run
        for even, run in groupby(parts, lambda part: isinstance(part, np.ndarray))
    )
    joined = pc.binary_join_element_wise(
        *chain.from_iterable(runs), _NOTHING, null_handling="replace", null_replacement=_NULL
    )
    _, ends, data = joined.buffers()
    return memoryview(data)[: np.frombuffer(ends, np.int32)[len(joined)]]


def _field(values: Any, number: str | None) -> list[Any]:
    if number is None:
        values = pa.array(values, pa.binary())
        lengths = pc.binary_length(values).fill_null(0).to_numpy().astype(">i4")
        return [pc.binary_join_element_wise(_as_binary(lengths), values, _NOTHING)]
    numbers = np.asarray(values, number)
    parts, missing = [np.full(len(numbers), numbers.itemsize, ">i4"), numbers], numbers != numbers
    return [pc.if_else(missing, None, _as_binary(_packed(parts)))] if missing.any() else parts


def _packed(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([part.view(np.uint8).reshape(len(part), -1) for part in parts], axis=1)


def _as_binary(entries: np.ndarray) -> pa.Array:
    ends = np.arange(len(entries) + 1, dtype=np.int32) * entries.strides[0]
    return pa.Array.from_buffers(pa.binary(), len(entries), [None, pa.py_buffer(ends), pa.py_buffer(entries)])
