"""The attributes of a sample's users and items, as matrices of who holds which value."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Mask, Rows
from transrec.core.attributes import Attributes, AttributeValue

ATTRIBUTES_READ = 24
ATTRIBUTES_KEPT = 6
MEMBERS_READ = 32
MOST_CODES = 30
"""A number with this few distinct values is taken for a code, such as a size, and not for an amount."""
RANGES = 8


@dataclass(frozen=True)
class Trait:
    name: str
    values: list[str]
    holders: csr_array  # events by values

    def shared(self, events: Rows, others: Rows) -> Mask:
        """Whether each event has a value in common with its counterpart."""
        return self.holders[events].multiply(self.holders[others]).sum(axis=1) > 0


def traits(attributes: Sequence[Attributes], rows: Rows) -> list[Trait]:
    """The commonest attributes that sort those rows' owners into groups, which a title or a constant does not."""
    owners, owner_of_event = np.unique(rows, return_inverse=True)
    described = [attributes[owner] for owner in owners.tolist()]
    names = Counter(name for one in described for name in one).most_common(ATTRIBUTES_READ)
    by_owner = (_trait(name, described) for name, _ in names)
    grouping = (trait for trait in by_owner if 1 < len(trait.values) <= trait.holders.nnz / 2)
    return [
        Trait(trait.name, trait.values, trait.holders[owner_of_event]) for trait in islice(grouping, ATTRIBUTES_KEPT)
    ]


def _trait(name: str, described: Sequence[Attributes]) -> Trait:
    columns: dict[str, int] = {}
    held: list[int] = []
    starts = [0]
    for value in _in_ranges([attributes.get(name, []) for attributes in described]):
        members = dict.fromkeys(value[:MEMBERS_READ]) if isinstance(value, list) else [str(value)]
        held.extend(columns.setdefault(member, len(columns)) for member in members)
        starts.append(len(held))
    holders = csr_array((np.ones(len(held)), np.array(held, np.int32), starts), (len(described), len(columns)))
    return Trait(name, list(columns), holders)


def _in_ranges(values: list[AttributeValue]) -> list[AttributeValue]:
    """With each amount, such as a price, replaced by the name of one of a few equally full ranges."""
    numbers = [float(value) for value in values if isinstance(value, int | float)]
    if len(set(numbers)) <= MOST_CODES:
        return values
    edges = np.unique(np.quantile(numbers, np.linspace(0, 1, RANGES + 1), method="nearest")).tolist()
    names = [f"{low:g} to {high:g}" for low, high in pairwise(edges)]
    return [names[bisect_right(edges[1:-1], value)] if isinstance(value, int | float) else value for value in values]
