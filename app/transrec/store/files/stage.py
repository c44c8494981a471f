"""A file's columns in a scratch file, where DuckDB can judge and sort whole columns in bounded memory.

It is plain Parquet. A table of DuckDB's own would be compressed and unpacked each time it left memory.
"""

import errno
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from transrec.core.errors import InvalidInput, Unavailable
from transrec.store.files.cells import MISSING, unguard
from transrec.store.files.options import Progress
from transrec.store.files.source import BATCH_ROWS, ROW, Source, shown

_MEMORY = "320MB"

Part = TypeVar("Part")


@dataclass(frozen=True)
class Reading:
    """How one staged column is read, in SQL."""

    value: str
    faults: Mapping[str, str] = field(default_factory=dict)  # by condition, its cause, with {} for the cell
    note: str = ""
    join: str = ""


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Stage:
    """The view `raw` has ROW and a column of each name in `columns`. Names come from the code, never from a file."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        source: Source,
        columns: Mapping[str, int],
        scratch: Path,
        progress: Progress,
    ) -> None:
        self.connection = connection
        self.source = source
        self.columns = columns
        self.rows = 0
        batches = source.batches(columns)
        first = next(batches, pa.schema({ROW: pa.int64(), **dict.fromkeys(columns, pa.string())}).empty_table())
        self.schema = first.schema
        file = scratch / "raw.parquet"
        plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(file, self.schema, **plain) as writer:
            for batch in chain([first], one_ahead(batches)):
                writer.write_table(batch)
                self.rows += len(batch)
                progress(f"Reading {source.path.name}", self.rows, None)
        self._define_raw(f"FROM read_parquet({literal(str(file))}, hive_partitioning = false)")

    def drop(self, conditions: Mapping[str, str]) -> dict[str, int]:
        """Leave out the rows that meet a condition, and count each under the name of the first that it meets."""
        reason = f"CASE {' '.join(f'WHEN {test} THEN {literal(name)}' for name, test in conditions.items())} END"
        sql = f"SELECT {reason} AS reason, count(*) FROM raw WHERE reason IS NOT NULL GROUP BY reason"
        if counts := dict(self.connection.execute(sql).fetchall()):
            self._define_raw(f"FROM ({self._raw}) WHERE {reason} IS NULL")
            self.rows -= sum(counts.values())
        return {name: counts.get(name, 0) for name in conditions}

    def change(self, name: str, value: str) -> None:
        self._define_raw(f"SELECT * REPLACE ({value} AS {name}) FROM ({self._raw})")

    def one(self, sql: str) -> tuple[Any, ...] | None:
        return next(iter(self.connection.execute(sql).fetchall()), None)

    def scalar(self, sql: str) -> Any:
        return (self.one(sql) or (None,))[0]

    def distinct(self, expression: str) -> list[str]:
        """In order of first sight."""
        sql = f"SELECT {expression} AS text FROM raw WHERE text IS NOT NULL GROUP BY text ORDER BY min({ROW})"
        texts: list[str] = self.connection.sql(sql).to_arrow_table()[0].to_pylist()
        return texts

    def lookup(self, name: str, expression: str, meaning_of: Mapping[str, Any], kind: pa.DataType) -> tuple[str, str]:
        """The value and the join by which each text stands for its meaning, worked out in Python."""
        table = pa.table({"text": pa.array(meaning_of, pa.string()), "meaning": pa.array(meaning_of.values(), kind)})
        self.connection.from_arrow(table).create(f"{name}_meanings")
        return f"{name}_meanings.meaning", f"LEFT JOIN {name}_meanings ON {name}_meanings.text = {expression}"

    def fault_where(self, name: str, condition: str, cause: str) -> InvalidInput:
        return self._fault(self.scalar(f"SELECT min({ROW}) FROM raw WHERE {condition}"), name, cause)

    def parse(self, readings: Mapping[str, Reading], *order: str) -> Iterator[pa.RecordBatch]:
        """ROW and the readings, in order of those names and then of ROW. Raises the file's first fault at once."""
        faults = [(name, *fault) for name, reading in readings.items() for fault in reading.faults.items()]
        cases = " ".join(f"WHEN {condition} THEN {place}" for place, (_, condition, _) in enumerate(faults))
        values = ", ".join(f"{reading.value} AS parsed_{name}" for name, reading in readings.items())
        joins = " ".join(reading.join for reading in readings.values())
        names = ", ".join(f"parsed_{name} AS {name}" for name in readings)
        parsed = f"SELECT {ROW}, {names}, CASE {cases} END AS fault FROM (SELECT raw.*, {values} FROM raw {joins})"
        checked = f"SELECT if(fault IS NULL, {ROW}, error('fault')) AS {ROW}, {', '.join(readings)} FROM ({parsed})"
        try:
            sorting = self.connection.sql(f"FROM ({checked}) ORDER BY {', '.join([*order, ROW])}")
            batches = sorting.to_arrow_reader(BATCH_ROWS)
            return chain(list(islice(batches, 1)), batches)  # A sort has met every row before it gives the first.
        except (duckdb.InvalidInputException, OSError):  # Arrow passes an error on as the latter.
            first = self.one(f"SELECT {ROW}, fault FROM ({parsed}) WHERE fault IS NOT NULL ORDER BY {ROW} LIMIT 1")
            if first is None:
                raise
        name, _, cause = faults[first[1]]
        raise self._fault(first[0], name, cause)

    def unguarded(self, table: pa.Table, *names: str) -> pa.Table:
        """The last step for text, as the guard also keeps it from the steps before."""
        for name in set(names).intersection(table.column_names) if self.source.has_cells else ():
            table = table.set_column(table.column_names.index(name), name, unguard(table[name]))
        return table

    def _define_raw(self, query: str) -> None:
        self._raw = query
        self.connection.execute(f"CREATE OR REPLACE VIEW raw AS {query}")

    def _fault(self, row: int, name: str, cause: str) -> InvalidInput:
        cell = self.scalar(f"SELECT {name}::VARCHAR FROM raw WHERE {ROW} = {row}")
        return self.source.fault(row, self.columns[name], cause.replace("{}", shown(cell)))


@contextmanager
def staged(source: Source, columns: Mapping[str, int], scratch: Path, progress: Progress) -> Iterator[Stage]:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,
        "memory_limit": _MEMORY,
        "preserve_insertion_order": False,
        "temp_directory": str(scratch / "duckdb"),
        "threads": min(os.cpu_count() or 1, 4),
    }
    with duckdb.connect(config=config) as connection:
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        try:
            yield Stage(connection, source, columns, scratch, progress)
        except (duckdb.IOException, OSError) as error:
            if isinstance(error, OSError) and error.errno != errno.ENOSPC:
                raise
            raise Unavailable(f"No scratch space for {source.path}: {error}. Set TMPDIR to a larger disk.") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise


def one_ahead(batches: Iterator[Part]) -> Iterator[Part]:
    """Makes the next batch on another core while this one is used."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def missing(name: str) -> str:
    """SQL: whether a number or a time is left out."""
    return (
        f"({name} IS NULL OR strlen({name}) < 5 AND lower({name}) IN ('', {', '.join(map(literal, sorted(MISSING)))}))"
    )
