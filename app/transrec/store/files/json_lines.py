"""One JSON object on each line."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from transrec.core.errors import InvalidInput
from transrec.store.files.options import Options
from transrec.store.files.source import ROW, Source, blocks_of


class JsonLines(Source):
    """Its columns are the keys of all its objects, which takes a pass of its own to learn."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self._encoding = options.encoding
        names: dict[str, None] = {}
        for _, objects in self._objects():
            names |= dict.fromkeys(chain.from_iterable(objects))
        self.header = list(names)

    def batches(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        for lines, objects in self._objects():
            texts = {ROW: pa.array(lines, pa.int64())}
            for name, column in columns.items():
                key = self.header[column]
                texts[name] = self.as_text([entry.get(key) for entry in objects], lines, name, column)
            yield pa.table(texts)

    def values(self, columns: Sequence[int]) -> Iterator[list[Any]]:
        everything = [entry for _, objects in self._objects() for entry in objects]
        return ([entry.get(self.header[column]) for entry in everything] for column in columns)

    def place(self, row: int) -> str:
        return f"line {row}"

    def _objects(self) -> Iterator[tuple[Sequence[int], list[dict[str, Any]]]]:
        first = 1
        for block in blocks_of(self.path, self._encoding, newline=None):
            lines = block.removesuffix("\n").split("\n")
            numbers: Sequence[int] = range(first, first + len(lines))
            try:
                objects = list(map(orjson.loads, lines))
            except orjson.JSONDecodeError:
                objects = []
            if set(map(type, objects)) != {dict}:  # a blank line or a fault
                numbers = [number for number in numbers if lines[number - first].strip()]
                objects = [self._parse(number, lines[number - first]) for number in numbers]
            yield numbers, objects
            first += len(lines)

    def _parse(self, number: int, line: str) -> dict[str, Any]:
        try:
            entry = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            cause = f"not JSON ({error.msg}). Each line must be one whole object, in UTF-8 or as --encoding says"
            raise InvalidInput(f"{self.path}, line {number}, column {error.pos + 1}: {cause}.") from None
        if not isinstance(entry, dict):
            raise self.fault(number, None, "not a JSON object. Put one object on each line")
        return entry
