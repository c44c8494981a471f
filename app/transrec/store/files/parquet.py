"""Parquet files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from transrec.core.errors import InvalidInput
from transrec.store.files.source import BATCH_ROWS, ROW, Source

_CAST_TO_TEXT = (types.is_string, types.is_large_string, types.is_integer, types.is_null, types.is_binary)


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._readable():
            self._file = pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        self.header = self._file.schema_arrow.names

    def batches(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        first = 1
        with self._readable():
            for batch in self._file.iter_batches(
                BATCH_ROWS, columns=[self.header[place] for place in columns.values()]
            ):
                rows = range(first, first + len(batch))
                texts = {name: self._text(batch[self.header[at]], rows, name, at) for name, at in columns.items()}
                yield pa.table({ROW: np.arange(rows.start, rows.stop), **texts})
                first = rows.stop

    def values(self, columns: Sequence[int]) -> Iterator[list[Any]]:
        with self._readable():
            table = self._file.read()
            yield from (_python(table[column]) for column in columns)

    def _text(self, values: pa.Array, rows: range, name: str, column: int) -> pa.Array:
        if types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if name == "timestamp" and (types.is_timestamp(values.type) or types.is_date(values.type)):
            return values.cast(pa.timestamp("us", "UTC"), safe=False)
        if any(is_such(values.type) for is_such in _CAST_TO_TEXT):
            return values.cast(pa.string())
        if types.is_floating(values.type) and not name.endswith("_id"):
            return pc.if_else(pc.is_nan(values), None, values).cast(pa.string())
        return self.as_text(_python(values), rows, name, column)

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InvalidInput(f"{self.path}: cannot be read as Parquet ({error}). Copy or export it again.") from None


def _python(values: pa.Array | pa.ChunkedArray) -> list[Any]:
    if types.is_float32(values.type):  # By way of text, 0.1 stays 0.1.
        values = values.cast(pa.string()).cast(pa.float64())
    elif types.is_timestamp(values.type):  # Python has no nanoseconds.
        values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
    python: list[Any] = values.to_pylist(maps_as_pydicts="lossy")
    return python
