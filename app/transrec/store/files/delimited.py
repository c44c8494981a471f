"""CSV and its relatives."""

import csv
from collections.abc import Iterator, Mapping
from io import StringIO
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from transrec.core.errors import InvalidInput
from transrec.store.files.cells import trim
from transrec.store.files.columns import Wanted
from transrec.store.files.header import SAMPLE_ROWS, filled
from transrec.store.files.layout import read_layout
from transrec.store.files.options import Options
from transrec.store.files.source import MAX_LINE_LENGTH, NOT_UTF8, ROW, Source, blocks_of

_PLAIN: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}


class Delimited(Source):
    """The rows below the header are copied to a plain UTF-8 file, which Arrow reads.

    Arrow is fast but knows no line numbers, so Python's csv module reads the copy again to place a fault.
    """

    has_cells = True

    def __init__(self, path: Path, wanted: Wanted, options: Options, scratch: Path) -> None:
        self.path = path
        self._copy = scratch / "rows.csv"
        blocks = blocks_of(path, options.encoding, newline="")
        first = next(blocks, "")
        sample = list(islice(StringIO(first, newline=""), SAMPLE_ROWS))
        if sample and "\0" in sample[0]:
            raise InvalidInput(
                f"{path}: not {options.encoding} text. If it is Excel's Unicode text, pass --encoding utf-16. "
                "Otherwise give it its own extension: .parquet, .xlsx or .gz."
            )
        self._layout = layout = read_layout(path, sample, wanted, options.header)
        with self._copy.open("w", **_PLAIN) as copy:
            below_header = first[sum(map(len, sample[: layout.lines_above])) :]
            copy.writelines(map(layout.single, chain([below_header], blocks)))
        self.header, self.delimiter = list(layout.header), layout.delimiter
        if layout.spaced:
            self._drop_spaces()

    def batches(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        done, checked = 0, False
        for batch in self._parsed():
            if not checked and self._layout.quoted and any(map(_has_line_break, batch.columns)):
                # Arrow lets a quote that is never closed swallow the rows after it.
                self._check()
                checked = True
            rows = done + np.arange(len(batch))
            texts = {name: self._text(batch[column], rows, column) for name, column in columns.items()}
            table, blank = pa.table({ROW: rows, **texts}), _blank(batch)
            yield table.filter(~blank) if blank.any() else table
            done += len(batch)

    def place(self, row: int) -> str:
        whole = (line for line, cells in self._rows(strict=False) if len(cells) == self._layout.width)
        return f"line {next(islice(whole, row, None))}"

    def _drop_spaces(self) -> None:
        """Arrow sees no quote that follows a space."""
        tidied = self._copy.with_name("tidied.csv")
        with tidied.open("w", **_PLAIN) as file:
            csv.writer(file, delimiter=self._layout.character).writerows(cells for _, cells in self._rows(strict=True))
        self._copy = tidied

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        if not self._copy.stat().st_size:
            return
        names = list(map(str, range(self._layout.width)))
        delimiter = self._layout.character
        try:
            yield from pyarrow.csv.open_csv(
                self._copy,
                pyarrow.csv.ReadOptions(column_names=names, block_size=4 * MAX_LINE_LENGTH, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=self._layout.quoted and '"',
                    newlines_in_values=self._layout.quoted,
                    invalid_row_handler=lambda row: "error" if row.text.replace(delimiter, "").strip() else "skip",
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
            )
        except pa.ArrowInvalid as error:
            self._check()
            raise InvalidInput(f"{self.path}: cannot be read as CSV: {error}.") from None

    def _check(self) -> None:
        """Raise the fault of the first row that is malformed."""
        for line, cells in self._rows(strict=True):
            if len(cells) != self._layout.width and filled(cells):
                column = f"{self.header[len(cells)]!r}" if len(cells) < len(self.header) else self._layout.width + 1
                raise InvalidInput(
                    f"{self.path}, line {line}, column {column}: the header has {len(self.header)} columns and this "
                    f"row {len(cells)}. Put quotes around a value that holds {self.delimiter!r}, or remove the row."
                )

    def _text(self, column: pa.Array, rows: np.ndarray, position: int) -> pa.Array:
        try:
            return trim(column.cast(pa.string()))
        except pa.ArrowInvalid:
            values = zip(rows.tolist(), column.to_pylist(), strict=True)
            row = next(row for row, value in values if value.decode(errors="replace").encode() != value)
            raise self.fault(row, position, NOT_UTF8) from None

    def _rows(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        with self._copy.open(**_PLAIN) as copy:
            yield from self._layout.split(copy, strict)


def _has_line_break(column: pa.Array) -> bool:
    data = column.buffers()[2].to_pybytes()
    return b"\n" in data or b"\r" in data


def _blank(batch: pa.RecordBatch) -> np.ndarray:
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        if blank.any():
            blank &= pc.match_substring_regex(column, r"^\s*$").to_numpy(zero_copy_only=False)
    return blank
