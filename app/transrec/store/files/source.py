"""What the readers of every format offer."""

import gzip
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from transrec.core.errors import InvalidInput

BATCH_ROWS = 200_000
MAX_LINE_LENGTH = 2**20
NOT_UTF8 = "not UTF-8 text. Name the file's encoding, as in --encoding cp1252"
ROW = "row_index"


class Source(ABC):
    """A file's table. Its rows are numbered in a way that only `place` can put into words."""

    path: Path
    header: list[str]
    has_cells = False  # all is text, typed by people or for them, and is tidied
    delimiter = ""

    @abstractmethod
    def batches(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        """The columns at those positions under those names, as text or as timestamps, and ROW."""

    def values(self, columns: Sequence[int]) -> Iterator[list[Any]]:
        """Whole columns, in the file's own types."""
        batches = list(self.batches({str(column): column for column in columns}))
        for column in columns:
            yield [value for batch in batches for value in batch[str(column)].to_pylist()]

    def place(self, row: int) -> str:
        return f"row {row}"

    def fault(self, row: int, column: int | None, cause: str) -> InvalidInput:
        named = "" if column is None else f", column {self.header[column] or column + 1!r}"
        return InvalidInput(f"{self.path}, {self.place(row)}{named}: {cause}.")

    def as_text(self, values: list[Any], rows: Sequence[int], name: str, column: int) -> pa.Array:
        """Values of mixed types as text. Only a context may be nested, and an id is text or a whole number."""
        kinds = set(map(type, values)) - {type(None)}
        if kinds <= {str} or kinds == {int} or (kinds <= {int, float} and name in ("timestamp", "rating", "value")):
            with suppress(OverflowError, pa.ArrowInvalid):
                return pa.array(values).cast(pa.string())
        texts: list[str | None] = []
        for row, value in zip(rows, values, strict=True):
            if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
                value = int(value)
            if value is None or value != value:
                texts.append(None)
            elif isinstance(value, bool | float | list | dict) and name.endswith("_id"):
                raise self.fault(row, column, f"{shown(value)} is no id. An id is text or a whole number")
            elif not isinstance(value, list | dict):
                texts.append(str(value))
            elif name == "context":
                texts.append(orjson.dumps(value, default=str).decode())
            else:
                raise self.fault(row, column, f"{shown(value)} is not a single value")
        return pa.array(texts, pa.string())


def shown(value: object) -> str:
    """For a message: short, and with no character that a terminal would act on."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def blocks_of(path: Path, encoding: str, newline: str | None) -> Iterator[str]:
    """A text file, in blocks of whole lines.

    Bytes that are not of the encoding come through as lone surrogates, so only a column in use can fail.
    """
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, errors="surrogateescape", newline=newline) as text:
            lines = 0
            while block := text.read(MAX_LINE_LENGTH):
                block += text.readline(MAX_LINE_LENGTH + 1)
                body = block.rstrip("\r\n")
                if len(body) - 1 - max(body.rfind("\n"), body.rfind("\r")) > MAX_LINE_LENGTH:
                    cause = f"longer than {MAX_LINE_LENGTH:,} characters. Put one row on each line"
                    raise InvalidInput(f"{path}, line {lines + _line_ends(body) + 1}: {cause}.")
                yield block if lines else block.removeprefix("\ufeff")
                lines += _line_ends(block)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InvalidInput(f"{path}: not a whole gzip file ({error}). Copy or export it again.") from None
    except UnicodeError:
        raise InvalidInput(f"{path}: not {encoding} text. Check --encoding.") from None


def _line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
