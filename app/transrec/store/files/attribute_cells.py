"""Attributes in cells, which are all text: what type a column has, and how a value is written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from transrec.core.attributes import AttributeValue
from transrec.store.files.cells import MISSING
from transrec.store.files.columns import spelling
from transrec.store.files.numbers import Ambiguous, parse_numbers

BOOLEANS = {"true": True, "false": False}
_PROSE = re.compile(r".*(title|name|description|summary|url)")
_CODE = re.compile(r"[0+]\d.*|\d{16,}")  # A postcode, a phone number or a barcode would not survive as a number.
_SPREADSHEET_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|ERROR!)")


class BadCell(ValueError):
    def __init__(self, text: str, cause: str) -> None:
        super().__init__(cause)
        self.text = text


@dataclass(frozen=True)
class Meanings:
    of: dict[str, Any]  # by distinct cell; one that is absent is missing
    odd: str | None = None  # a cell that made text of a column that is mostly numbers


def read_cells(name: str, declared: str | None, cells: Sequence[str], decimal: str | None, delimiter: str) -> Meanings:
    """What a column's distinct cells stand for. `declared` is the type in its header, as in `zip:text`."""
    if declared == "json":
        return Meanings({cell: _json(cell) for cell in cells})
    if declared == "text":
        return Meanings({cell: cell for cell in cells})
    if declared in ("token_seq", "float_seq"):
        return Meanings({cell: cell.split() for cell in cells})
    if wrong := next(filter(_SPREADSHEET_ERROR.fullmatch, cells), None):
        raise BadCell(wrong, "it holds a spreadsheet's error. Correct it, or empty the cell")
    if declared == "list" or (any("|" in cell for cell in cells) and not _PROSE.fullmatch(spelling(name))):
        return Meanings({cell: [entry.strip() for entry in cell.split("|") if entry.strip()] for cell in cells})

    present = [cell for cell in cells if cell.lower() not in MISSING]
    if present and all(cell.lower() in BOOLEANS for cell in present):
        return Meanings({cell: BOOLEANS[cell.lower()] for cell in present})
    odd = None
    if present and not any(map(_CODE.fullmatch, present)):
        numbers = _numbers(present, decimal, delimiter)
        if (odd := next((cell for cell, number in numbers.items() if number is None), None)) is None:
            return Meanings(numbers)
        if 2 * sum(number is None for number in numbers.values()) >= len(numbers):
            odd = None
    return Meanings({cell: cell for cell in cells}, odd)


def cell_of(value: AttributeValue) -> str:
    """The way that a person would write it, which `read_cells` may or may not take for the same value."""
    if isinstance(value, str):
        return value
    return "|".join(value) if isinstance(value, list) else orjson.dumps(value).decode()


def _numbers(cells: list[str], decimal: str | None, delimiter: str) -> dict[str, float | None]:
    if not any(character.isdigit() for cell in cells[:100] for character in cell[:3]):
        return dict.fromkeys(cells)
    try:
        return parse_numbers(cells, decimal, delimiter)
    except Ambiguous as doubt:
        numbers = parse_numbers(cells, ".", delimiter)
        if None in numbers.values():
            return numbers  # The column is text either way.
        raise BadCell(doubt.text, str(doubt)) from None


def _json(cell: str) -> Any:
    try:
        return orjson.loads(cell)
    except orjson.JSONDecodeError:
        raise BadCell(cell, "its header says json, but it is not JSON") from None
