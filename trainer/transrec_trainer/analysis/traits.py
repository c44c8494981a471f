"""The attributes of a sample's users and items, as matrices of who holds which value."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Mask, Rows
from transrec.core.attributes import Attributes

ATTRIBUTES_READ = 24
ATTRIBUTES_KEPT = 6
MEMBERS_READ = 32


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
    for attributes in described:
        value = attributes.get(name, [])
        members = dict.fromkeys(value[:MEMBERS_READ]) if isinstance(value, list) else [str(value)]
        held.extend(columns.setdefault(member, len(columns)) for member in members)
        starts.append(len(held))
    holders = csr_array((np.ones(len(held)), np.array(held, np.int32), starts), (len(described), len(columns)))
    return Trait(name, list(columns), holders)
