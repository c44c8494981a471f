"""Excel workbooks."""

from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transrec.core.errors import InvalidInput
from transrec.store.files.cells import trim
from transrec.store.files.columns import Wanted
from transrec.store.files.header import SAMPLE_ROWS, find_header
from transrec.store.files.options import Options
from transrec.store.files.source import ROW, Source

MAX_UNPACKED_BYTES = 2**30


class Workbook(Source):
    """The one sheet that has the wanted columns."""

    has_cells = True

    def __init__(self, path: Path, wanted: Wanted, options: Options) -> None:
        self.path = path
        sheets = _sheets(path, options.sheet)
        headers = {name: find_header(_first_rows(columns), wanted, options.header) for name, columns in sheets.items()}
        fitting = [name for name, (header, _) in headers.items() if wanted.fits(header)]
        if len(fitting) > 1:
            names = ", ".join(map(repr, fitting))
            raise InvalidInput(f"{path}: the sheets {names} all have the columns. Import each with --sheet.")
        name = next(iter(fitting or sheets))
        self.header, self._first = headers[name]
        self.header = self.header[: len(sheets[name])]
        self._columns = [column[self._first :] for column in sheets[name]]

    def batches(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        rows = np.flatnonzero(reduce(pc.or_, map(pc.is_valid, self._columns)))
        texts = {name: self._columns[column].take(rows) for name, column in columns.items()}
        yield pa.table({ROW: self._first + 1 + rows, **texts})


def _sheets(path: Path, only: str | None) -> dict[str, list[pa.Array]]:
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InvalidInput(f"{path}: over {MAX_UNPACKED_BYTES // 2**30} GiB unpacked. Save it as CSV.")
        book = fastexcel.read_excel(path)
        if only is not None and only not in book.sheet_names:
            raise InvalidInput(f"--sheet: {path} has no sheet {only!r}, only {', '.join(map(repr, book.sheet_names))}.")
        return {name: _columns(book, name) for name in book.sheet_names if only in (None, name)}
    except (BadZipFile, fastexcel.FastExcelError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInput(f"{path}: not an xlsx workbook ({cause}). Save it again as xlsx or CSV.") from None


def _columns(book: fastexcel.ExcelReader, name: str) -> list[pa.Array]:
    batch, problems = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow_with_errors()
    errors = np.zeros((batch.num_columns, len(batch)), bool)
    for error in problems.errors if problems else ():  # They come as empty cells, which would pass unnoticed.
        row, column = error.offset_position
        errors[column, row] = "NA" not in error.detail
    return [trim(pc.if_else(wrong, "#ERROR!", column)) for wrong, column in zip(errors, batch.columns, strict=True)]


def _first_rows(columns: list[pa.Array]) -> list[tuple[str, ...]]:
    return list(zip(*(column[:SAMPLE_ROWS].fill_null("").to_pylist() for column in columns), strict=True))
