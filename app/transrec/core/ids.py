"""Callers' ids, and their map to the row numbers that models use."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, StringConstraints

from transrec.core.arrays import Rows

MAX_ID_LENGTH = 256
ID_PATTERN = r"^[^\x00-\x1f\x7f-\x9f]*$"
UNKNOWN = -1


def _digits_of_integer(value: object) -> object:
    return str(value) if type(value) is int else value


Id = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_ID_LENGTH, pattern=ID_PATTERN),
    BeforeValidator(_digits_of_integer, json_schema_input_type=str | int),
]


class IdMap:
    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {id_: row for row, id_ in enumerate(self.ids)}

    def rows(self, ids: Iterable[str]) -> Rows:
        """The row of each id, or UNKNOWN."""
        row_of = self.row_of
        return np.array([row_of.get(id_, UNKNOWN) for id_ in ids], np.int32)
