"""A file of items or users: an id, and an attribute in every other column."""

from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from transrec.core.attributes import MAX_ATTRIBUTES, MAX_NAME_LENGTH, AttributeValue, Name, check_attribute
from transrec.core.errors import InvalidInput
from transrec.store.files.attribute_cells import BOOLEANS, BadCell, read_cells
from transrec.store.files.cells import TOTAL, unguard
from transrec.store.files.columns import Wanted, is_index, name_and_type
from transrec.store.files.formats import open_source
from transrec.store.files.ids import read_ids as read_id_column
from transrec.store.files.options import Options, Progress
from transrec.store.files.report import FileReport
from transrec.store.files.source import NOT_UTF8, ROW, Source, shown
from transrec.store.files.stage import staged

Noun = Literal["item", "user"]
HIDDEN, RETIRED, NESTED = "hidden", "_retired", "attributes"
_FLAGS = BOOLEANS | {"1": True, "0": False, "yes": True, "no": False}
_KINDS = {bool: "boolean", int: "number", float: "number", str: "text", list: "list"}
_NAME = TypeAdapter(Name)


@dataclass(slots=True)
class Entry:
    attributes: dict[str, AttributeValue | None]  # as a Change has them
    hidden: bool | None = None
    retired: bool | None = None


class _Opened(NamedTuple):
    source: Source
    id_column: int
    rows: list[int]
    ids: list[str | None]  # by row
    note: str  # on how the ids were read


class CatalogueFile:
    """`entries` has the last row of each id."""

    def __init__(self, path: Path, noun: Noun, options: Options, progress: Progress) -> None:
        self.report = FileReport(f"{noun}s", path)
        self._options = options
        self._kinds: dict[str, dict[str, None]] = {}
        with TemporaryDirectory(prefix="transrec-") as scratch:
            self._source, id_column, self._rows, ids, note = _open(path, noun, options, Path(scratch), progress)
            self._entries = [Entry({}) if id_ else None for id_ in ids]
            others = [place for place in range(len(self._source.header)) if place != id_column]
            if len(others) > MAX_ATTRIBUTES + 3:
                raise InvalidInput(f"{path}: more than {MAX_ATTRIBUTES} attributes. Remove some columns.")
            for place, values in zip(others, self._source.values(others), strict=True):
                self._add_column(place, values, noun)
        self.entries = {id_: entry for id_, entry in zip(ids, self._entries, strict=True) if id_ and entry}

        self.report.columns[f"{noun}_id"] = self._source.header[id_column] + (note and f" ({note})")
        if self._kinds:
            described = (f"{name} ({' or '.join(kinds)})" for name, kinds in self._kinds.items())
            self.report.columns["attributes"] = ", ".join(described)
        self.report.skipped[f"no {noun}"] = ids.count(None)
        self.report.skipped["the id comes again in a later row"] = len(ids) - ids.count(None) - len(self.entries)

    def _add_column(self, place: int, values: list[Any], noun: Noun) -> None:
        source, header = self._source, self._source.header[place]
        if source.has_cells:
            header = unguard(pa.array([header]))[0].as_py()
            if "\N{REPLACEMENT CHARACTER}" in header:
                raise InvalidInput(f"{source.path}, column {place + 1}: its name is {NOT_UTF8}.")
        name, declared = name_and_type(header)
        if is_index(header) and (place == 0 or not header or header.startswith("__")):
            if place and not header and any(values):
                self.report.notes.append(f"Not used: column {place + 1}, which has no name")
            return
        if source.header.count(source.header[place]) > 1:
            raise InvalidInput(f"{source.path}: two columns are named {header!r}. Rename or remove one.")
        flag = {HIDDEN: "hidden", RETIRED: "retired"}.get(header.lower()) if noun == "item" else None
        if flag:
            self.report.columns[flag] = header
        elif source.has_cells or declared:
            values = self._typed(place, name, declared, values)
        for row, entry, value in zip(self._rows, self._entries, values, strict=True):
            if entry is None or value is None or value != value:
                continue
            try:
                if flag:
                    setattr(entry, flag, _flag(value))
                elif header == NESTED and isinstance(value, dict):
                    for key, nested in value.items():
                        self._set(entry, key, nested)
                else:
                    self._set(entry, name, value)
            except ValueError as error:
                raise source.fault(row, place, f"{shown(value)} cannot be stored: {error}") from None

    def _typed(self, place: int, name: str, declared: str | None, cells: list[Any]) -> list[Any]:
        source = self._source
        kept = (cell for cell, entry in zip(cells, self._entries, strict=True) if entry and isinstance(cell, str))
        distinct = list(dict.fromkeys(kept))
        texts = unguard(pa.array(distinct, pa.string())).to_pylist() if source.has_cells else distinct

        def row_of(text: str) -> int:
            return self._rows[cells.index(distinct[texts.index(text)])]

        try:
            meanings = read_cells(name, declared, texts, self._options.decimal, source.delimiter)
        except BadCell as error:
            raise source.fault(row_of(error.text), place, str(error)) from None
        if meanings.odd:
            where = source.place(row_of(meanings.odd))
            self.report.notes.append(f"{name} is text, not a number, as {where} holds {shown(meanings.odd)}.")
        meaning_of = {cell: meanings.of.get(text) for cell, text in zip(distinct, texts, strict=True)}
        return [meaning_of.get(cell) if isinstance(cell, str) else cell for cell in cells]

    def _set(self, entry: Entry, name: str, value: Any) -> None:
        if value is None:
            return
        if name not in self._kinds:
            try:
                self._kinds[_NAME.validate_python(name)] = {}
            except ValidationError:
                raise ValueError(
                    f"the name {shown(name)} is not 1 to {MAX_NAME_LENGTH} characters of plain text."
                ) from None
        entry.attributes[name] = value = check_attribute(_plain(value))
        self._kinds[name][_KINDS[type(value)]] = None
        if len(entry.attributes) > MAX_ATTRIBUTES:
            raise ValueError(f"there may be at most {MAX_ATTRIBUTES} attributes")


def read_ids(path: Path, noun: Noun) -> list[str]:
    """The distinct ids in a file, in its order."""
    with TemporaryDirectory(prefix="transrec-") as scratch:
        ids = _open(path, noun, Options(), Path(scratch), lambda *_: None).ids
    return list(dict.fromkeys(filter(None, ids)))


def _open(path: Path, noun: Noun, options: Options, scratch: Path, progress: Progress) -> _Opened:
    name = f"{noun}_id"
    wanted = Wanted.catalogue(name, options.columns)
    source = open_source(path, wanted, options, scratch)
    columns = wanted.require(source.header, str(path))
    with staged(source, columns, scratch, progress) as stage:
        if source.has_cells:  # A spreadsheet's last row may be its total.
            last = f"{ROW} = {stage.scalar(f'SELECT coalesce(max({ROW}), 0) FROM raw')}"
            stage.change(name, f"if({last} AND regexp_full_match({name}, '{TOTAL}'), NULL, {name})")
        reading = read_id_column(stage, name)
        schema = pa.schema({ROW: pa.int64(), name: pa.string()})
        table = pa.Table.from_batches(stage.parse({name: reading}), schema)
        ids = stage.unguarded(table, name)[name].to_pylist()
        return _Opened(source, columns[name], table[ROW].to_pylist(), ids, reading.note)


def _flag(value: object) -> bool:
    if (flag := _FLAGS.get(str(value).lower())) is None:
        raise ValueError("it must be true or false")
    return flag


def _plain(value: object) -> object:
    """Parquet and JSON have more types than attributes do."""
    match value:
        case str() | int() | float():
            return value
        case date() | time():
            return value.isoformat()
        case Decimal():
            return float(value)
        case list():
            return [str(entry) if isinstance(entry, int | float) else entry for entry in value if entry is not None]
    return value
