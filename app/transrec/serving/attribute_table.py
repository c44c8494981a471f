"""Every item's attributes, with each distinct value held once, so that a filter looks at values and not items."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Rows
from transrec.core.attributes import Attributes, AttributeValue

Pair = tuple[str, AttributeValue]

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
    """`pairs` and `numbers` only grow, and are shared with the tables that follow from this one."""

    pairs: list[Pair] = field(default_factory=list)
    numbers: dict[Hashable, int] = field(default_factory=dict)  # each pair's place
    holders: csr_array = field(default_factory=lambda: csr_array((0, 0), dtype=bool))  # items by pairs
    _columns: dict[str, Column] = field(default_factory=dict)

    def updated(self, changes: Mapping[int, Attributes], size: int) -> "AttributeTable":
        """With those rows' attributes replaced. Only the newest table may be updated."""
        added = [self._number(pair) for attributes in changes.values() for pair in attributes.items()]
        changed = np.fromiter(changes, np.int32, len(changes))
        old = self.holders.tocoo()
        kept = ~np.isin(old.row, changed)
        rows = np.concatenate([old.row[kept], changed.repeat([len(attributes) for attributes in changes.values()])])
        held = np.concatenate([old.col[kept], np.array(added, np.int32)])
        pairs, numbers = self.pairs, self.numbers
        if len(pairs) > 2 * np.count_nonzero(np.bincount(held)):  # old prices and stock counts would pile up
            used, held = np.unique(held, return_inverse=True)
            pairs = [pairs[number] for number in used.tolist()]
            numbers = {_identity(pair): number for number, pair in enumerate(pairs)}
        return AttributeTable(pairs, numbers, csr_array((np.ones(len(held), bool), (rows, held)), (size, len(pairs))))

    def of(self, row: int) -> Attributes:
        held = self.holders.indices[self.holders.indptr[row] : self.holders.indptr[row + 1]]
        return dict(sorted(self.pairs[number] for number in held.tolist()))

    @cached_property
    def names(self) -> dict[str, list[int]]:
        """Each attribute that an item has, with the places of its pairs."""
        numbers = defaultdict(list)
        for number in np.flatnonzero(np.bincount(self.holders.indices)).tolist():
            numbers[self.pairs[number][0]].append(number)
        return dict(numbers)

    def column(self, name: str) -> Column:
        """Of one of `names`."""
        if name not in self._columns:
            numbers = self.names[name]
            entries = self.holders[:, numbers].tocoo()
            codes = np.full(self.holders.shape[0], len(numbers), np.int32)
            codes[entries.row] = entries.col
            self._columns[name] = Column([self.pairs[number][1] for number in numbers], codes)
        return self._columns[name]

    def _number(self, pair: Pair) -> int:
        number = self.numbers.setdefault(_identity(pair), len(self.pairs))
        if number == len(self.pairs):
            self.pairs.append(pair)
        return number


def _identity(pair: Pair) -> Hashable:
    """Python holds True, 1 and 1.0 equal, and an attribute must come back as it was sent."""
    name, value = pair
    return (name, type(value).__name__, tuple(value) if isinstance(value, list) else value)
