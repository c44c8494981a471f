"""CSV and its relatives."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from transrec.core.errors import InvalidInput
from transrec.store.files.cells import trim
from transrec.store.files.columns import Wanted, name_and_type
from transrec.store.files.header import SAMPLE_ROWS, filled, find_header
from transrec.store.files.options import Options
from transrec.store.files.source import MAX_LINE_LENGTH, ROW, Source, lines_of, open_text, too_long

_DELIMITERS = (",", ";", "\t", "::", "|")
_UNIT_SEPARATOR = "\x1f"  # stands in for ::, as parsers split at one character
_PLAIN: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}

csv.field_size_limit(MAX_LINE_LENGTH)


class Delimited(Source):
    """The rows below the header are copied to a plain UTF-8 file, which Arrow reads.

    Arrow is fast but knows no line numbers, so Python's csv module reads the copy again to place a fault.
    """

    has_cells = True

    def __init__(self, path: Path, wanted: Wanted, options: Options, scratch: Path) -> None:
        self.path = path
        self._copy = scratch / "rows.csv"
        with open_text(path, options.encoding) as text, self._copy.open("w", **_PLAIN) as copy:
            sample = list(islice(lines_of(text, path), SAMPLE_ROWS))
            if sample and "\0" in sample[0]:
                raise InvalidInput(
                    f"{path}: not {options.encoding} text. If it is Excel's Unicode text, pass --encoding utf-16. "
                    "Otherwise give it its own extension: .parquet, .xlsx or .gz."
                )
            self._read_layout(sample, wanted, options)
            self._write_copy(sample[self._lines_above :], text, copy)

    def batches(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        done, checked = 0, False
        for batch in self._parsed():
            if not checked and self._quoted and any(map(_has_line_break, batch.columns)):
                # Arrow lets a quote that is never closed swallow the rows after it.
                self._check()
                checked = True
            rows = np.flatnonzero(~_blank(batch))
            texts = {
                name: self._text(batch[column].take(rows), done + rows, column) for name, column in columns.items()
            }
            yield pa.table({ROW: done + rows, **texts})
            done += len(batch)

    def place(self, row: int) -> str:
        whole = (line for line, cells in self._rows(strict=False) if len(cells) == self._width)
        return f"line {next(islice(whole, row, None))}"

    def _read_layout(self, sample: list[str], wanted: Wanted, options: Options) -> None:
        def merit(delimiter: str) -> tuple[bool, int]:
            self.delimiter = delimiter
            rows = [cells for _, cells in self._split(sample)]
            header, first = find_header(rows, wanted, options.header)
            return wanted.fits(header), sum(len(cells) == len(header) for cells in rows[first:]) * (
                len(header) - 1
            ) + len(header)

        self._quoted = True
        self.delimiter = max(_DELIMITERS, key=merit)
        numbered = list(self._split(sample))
        self.header, first = find_header([cells for _, cells in numbered], wanted, options.header)
        self._lines_above = numbered[first][0] - 1 if first < len(numbered) else len(sample)
        # MovieLens' and RecBole's files know no quoting, and some of their titles start with a quote.
        recbole = any(name_and_type(name)[1] == "token" for name in self.header)
        self._quoted = self.delimiter != "::" and not recbole

        below = sample[self._lines_above :]
        rows = [cells for _, cells in self._split(below) if filled(cells)]
        self._width = len(self.header)
        if rows and not filled(rows[0][self._width :]) and not filled(self.header[len(rows[0]) :]):
            self._width = len(rows[0])  # Only the header, or only the rows, end with a delimiter.
            self.header = self.header[: self._width]
        unspaced = [cells for _, cells in self._split(below, skipinitialspace=False) if filled(cells)]
        self._spaced_quotes = [[cell.strip() for cell in cells] for cells in rows] != [
            [cell.strip() for cell in cells] for cells in unspaced
        ]

    def _write_copy(self, below: list[str], text: IO[str], copy: IO[str]) -> None:
        block = "".join(below)
        while block:
            copy.write(self._one_character(block))
            block = text.read(MAX_LINE_LENGTH)
            rest_of_line = text.readline(MAX_LINE_LENGTH + 1)
            started = len(block) - 1 - max(block.rfind("\n"), block.rfind("\r"))
            if started + len(rest_of_line) > MAX_LINE_LENGTH:
                copy.write(block)
                copy.flush()
                with self._copy.open(**_PLAIN) as copied:
                    raise too_long(self.path, self._lines_above + sum(1 for _ in copied) + (started == 0))
            block += rest_of_line
        copy.flush()
        if self._spaced_quotes:  # Arrow sees no quote that follows a space.
            tidied = self._copy.with_name("tidied.csv")
            with tidied.open("w", **_PLAIN) as file:
                csv.writer(file, delimiter=self._one_character(self.delimiter)).writerows(
                    c for _, c in self._rows(False)
                )
            self._copy = tidied

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        if not self._copy.stat().st_size:
            return
        names = list(map(str, range(self._width)))
        delimiter = self._one_character(self.delimiter)
        try:
            yield from pyarrow.csv.open_csv(
                self._copy,
                pyarrow.csv.ReadOptions(column_names=names, block_size=4 * MAX_LINE_LENGTH, use_threads=False),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=self._quoted and '"',
                    newlines_in_values=self._quoted,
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
            if len(cells) != self._width and filled(cells):
                column = f"{self.header[len(cells)]!r}" if len(cells) < len(self.header) else self._width + 1
                raise InvalidInput(
                    f"{self.path}, line {line}, column {column}: the row has {len(cells)} values and the header "
                    f"{len(self.header)}. Put quotes around a value that holds {self.delimiter!r}, or remove the row."
                )

    def _text(self, column: pa.Array, rows: np.ndarray, position: int) -> pa.Array:
        try:
            return trim(column.cast(pa.string()))
        except pa.ArrowInvalid:
            values = zip(rows.tolist(), column.to_pylist(), strict=True)
            row = next(row for row, value in values if value.decode(errors="replace").encode() != value)
            cause = "not UTF-8 text. Name the file's encoding, as in --encoding cp1252"
            raise self.fault(row, position, cause) from None

    def _rows(self, strict: bool) -> Iterator[tuple[int, list[str]]]:
        with self._copy.open(**_PLAIN) as copy:
            yield from self._split(copy, self._lines_above, strict=strict, skipinitialspace=self._spaced_quotes)

    def _split(self, lines: Iterable[str], above: int = 0, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
        """Each row with the line that it starts on."""
        quoting = csv.QUOTE_MINIMAL if self._quoted else csv.QUOTE_NONE
        dialect = {"delimiter": self._one_character(self.delimiter), "skipinitialspace": True} | dialect
        reader = csv.reader(map(self._one_character, lines), quoting=quoting, **dialect)
        line = above + 1
        try:
            for cells in reader:
                yield line, cells
                line = above + reader.line_num + 1
        except csv.Error:
            raise InvalidInput(
                f"{self.path}, line {line}: a quote is not closed where its value ends. Double a quote inside quotes."
            ) from None

    def _one_character(self, text: str) -> str:
        return text.replace("::", _UNIT_SEPARATOR) if self.delimiter == "::" else text


def _has_line_break(column: pa.Array) -> bool:
    data = column.buffers()[2].to_pybytes()
    return b"\n" in data or b"\r" in data


def _blank(batch: pa.RecordBatch) -> np.ndarray:
    blank = np.ones(len(batch), bool)
    for column in batch.columns:
        if blank.any():
            blank &= pc.match_substring_regex(column, r"^\s*$").to_numpy(zero_copy_only=False)
    return blank
