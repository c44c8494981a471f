"""Every item's attributes, with each distinct value held once, so that a filter looks at values and not items."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Rows
from transrec.core.attributes import Attributes, AttributeValue
from transrec.core.features import Pair
from transrec.serving.sparse_rows import with_rows

KIND_OF = {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list"}


@dataclass(frozen=True, eq=False)
class Column:
    values: list[AttributeValue]  # distinct
    codes: Rows  # for each item, into `values`; one past their end where it lacks the attribute

    @cached_property
    def of_kind(self) -> dict[str, Rows]:
        codes = defaultdict(list)
        for code, value in enumerate(self.values):
            codes[KIND_OF[type(value)]].append(code)
        return {kind: np.array(some) for kind, some in codes.items()}

    @cached_property
    def numbers(self) -> Floats:
        """The values at `of_kind["a number"]`."""
        return np.array([value for value in self.values if type(value) in (int, float)], np.float64)

    @cached_property
    def holding(self) -> dict[tuple[str, int | float | str], list[int]]:
        """By kind and single value: the codes of the values that equal it, or are lists that hold it."""
        codes = defaultdict(list)
        for code, value in enumerate(self.values):
            for single in value if isinstance(value, list) else [value]:
                codes[KIND_OF[type(single)], single].append(code)
        return dict(codes)

    @cached_property
    def groups(self) -> Rows:
        """By code: a number that equal values share, or -1 for none. A list goes by its first entry."""
        numbers: dict[object, int] = {}
        leading = (next(iter(value), None) if isinstance(value, list) else value for value in self.values)
        return np.array([*(-1 if one is None else numbers.setdefault(one, len(numbers)) for one in leading), -1])


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """`pairs`, `numbers` and `named` only grow, and are shared with the tables that follow from this one."""

    pairs: list[Pair] = field(default_factory=list)
    numbers: dict[tuple[str, type, Any], int] = field(default_factory=dict)  # each pair's place
    named: dict[str, array] = field(default_factory=dict)  # the places of each attribute's pairs
    holders: csr_array = field(default_factory=lambda: csr_array((0, 0), dtype=bool))  # items by pairs
    uses: Rows = field(default_factory=lambda: np.zeros(0, np.int64))  # how many items hold each pair
    _columns: dict[str, Column] = field(default_factory=dict)

    def updated(self, rows: Rows, given: Iterable[Attributes], size: int) -> "AttributeTable":
        """With the attributes of those rows, which ascend, replaced. Only the newest table may be updated."""
        added, starts = self._numbered(attributes.items() for attributes in given)
        held = csr_array((np.ones(len(added), bool), added, starts), (len(rows), len(self.pairs)))
        uses = np.bincount(added, minlength=len(self.pairs))
        uses[: len(self.uses)] += self.uses
        np.subtract.at(uses, self.holders[rows[rows < self.holders.shape[0]]].indices, 1)
        table = AttributeTable(self.pairs, self.numbers, self.named, with_rows(self.holders, rows, held, size), uses)
        return table._compacted() if len(self.pairs) > 2 * np.count_nonzero(uses) else table

    def of(self, row: int) -> Attributes:
        held = self.holders.indices[self.holders.indptr[row] : self.holders.indptr[row + 1]]
        return dict(sorted(self.pairs[number] for number in held.tolist()))

    @cached_property
    def names(self) -> dict[str, Rows]:
        """Each attribute that an item has, with the places of its pairs."""
        held = np.append(self.uses > 0, False)  # the last entry stands for the pairs of newer tables
        # A slice is a copy, which another thread may not grow meanwhile.
        places = {name: np.frombuffer(some[:], np.int32) for name, some in list(self.named.items())}
        return {name: kept for name, some in places.items() if len(kept := some[held.take(some, mode="clip")])}

    def column(self, name: str) -> Column:
        """Of one of `names`."""
        if name not in self._columns:
            numbers = self.names[name]
            entries = self.holders[:, numbers].tocoo()
            codes = np.full(self.holders.shape[0], len(numbers), np.int32)
            codes[entries.row] = entries.col
            self._columns[name] = Column([self.pairs[number][1] for number in numbers.tolist()], codes)
        return self._columns[name]

    def _compacted(self) -> "AttributeTable":
        """Without the pairs that no item has any more, such as old prices and stock counts."""
        kept = np.flatnonzero(self.uses)
        table = AttributeTable(holders=self.holders[:, kept], uses=self.uses[kept])
        table._numbered([map(self.pairs.__getitem__, kept.tolist())])
        return table

    def _numbered(self, groups: Iterable[Iterable[Pair]]) -> tuple[Rows, Rows]:
        """The place of each pair, after adding those that are new, and where each group's places start."""
        numbers, known, places, starts = self.numbers, len(self.pairs), array("i"), array("i", [0])
        for pairs in groups:
            for name, value in pairs:
                # Python holds True, 1 and 1.0 equal, and an attribute must come back as it was sent.
                key = name, type(value), tuple(value) if type(value) is list else value
                places.append(numbers.setdefault(key, len(numbers)))
            starts.append(len(places))
        for name, kind, value in reversed(list(islice(reversed(numbers), len(numbers) - known))):
            if name not in self.named:
                self.named[name] = array("i")
            self.pairs.append((name, list(value) if kind is list else value))
            self.named[name].append(len(self.pairs) - 1)
        return np.asarray(places), np.asarray(starts)
