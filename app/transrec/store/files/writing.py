"""Writing a table as CSV, JSON Lines or Parquet."""

import gzip
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from transrec.core.errors import InvalidInput
from transrec.store.files.cells import guard
from transrec.store.files.formats import JSON_LINES, PARQUET, extension

_JSON = {b"content": b"json"}


def json_field(name: str) -> pa.Field:
    """A column of JSON text, which JSON Lines holds as it is and not as a string."""
    return pa.field(name, pa.string(), metadata=_JSON)


def write_table(path: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> int:
    """Write the parts in the format of the path's extension, and count their rows. The file appears only when whole."""
    write = _WRITERS.get(extension(path))
    zipped = path.suffix.lower() == ".gz"
    if write is None or (zipped and write is _parquet):
        raise InvalidInput(f"{path}: the extension must be .csv, .jsonl or .parquet. The first two may have .gz added.")
    if not path.parent.is_dir():
        raise InvalidInput(f"{path}: there is no folder {path.parent}. Create it first.")
    rows = 0

    def counted() -> Iterator[pa.Table]:
        nonlocal rows
        for part in parts:
            rows += len(part)
            yield part

    with TemporaryDirectory(prefix=".transrec-", dir=path.parent) as folder:
        unfinished = Path(folder, path.name)
        with unfinished.open("wb") as file:
            if zipped:
                with gzip.open(file, "wb", compresslevel=3) as packed:
                    write(packed, schema, counted())
            else:
                write(file, schema, counted())
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    return rows


def _csv(file: IO[bytes], schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    names = guard(pa.array(schema.names, pa.string())).to_pylist()

    def cells(part: pa.Table) -> pa.Table:
        return pa.table(list(map(_cells, part.columns)), names)

    with pyarrow.csv.CSVWriter(file, cells(schema.empty_table()).schema) as writer:
        for part in parts:
            writer.write(cells(part))


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type):
        text = pc.utf8_replace_slice(column.cast(pa.timestamp("us")).cast(pa.string()), 10, 11, "T")
        return pc.binary_join_element_wise(pc.replace_substring(text, ".000000", ""), "Z", "")
    if pa.types.is_dictionary(column.type) or pa.types.is_large_string(column.type):
        column = column.cast(pa.string())
    return guard(column) if pa.types.is_string(column.type) else column


def _json_lines(file: IO[bytes], schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    for part in parts:
        columns = [_values(part[field.name], field) for field in schema]
        for row in zip(*columns, strict=True):
            present = {name: value for name, value in zip(schema.names, row, strict=True) if value is not None}
            file.write(orjson.dumps(present, option=orjson.OPT_APPEND_NEWLINE))


def _values(column: pa.ChunkedArray, field: pa.Field) -> list[Any]:
    values: list[Any] = (_cells(column) if pa.types.is_timestamp(field.type) else column).to_pylist()
    return [value and orjson.Fragment(value) for value in values] if field.metadata == _JSON else values


def _parquet(file: IO[bytes], schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for part in parts:
            writer.write(part.cast(schema))


_WRITERS: dict[str, Any] = {".csv": _csv} | dict.fromkeys(JSON_LINES, _json_lines) | dict.fromkeys(PARQUET, _parquet)
