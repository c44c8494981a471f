"""Weights from the history's items, and from the frequent pairs among them."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.item_to_item import LinearScorer, spread


@numba.njit(cache=True, nogil=True)
def pairs_among(items: Rows, starts: Rows, partners: Rows) -> Rows:
    """The pairs that lie within these ascending items. A pair's number is its place in `partners`."""
    found = []
    for item in items:
        for pair in range(starts[item], starts[item + 1]):
            place = np.searchsorted(items, partners[pair])
            if place < len(items) and items[place] == partners[pair]:
                found.append(pair)
    return np.array(found, np.int32)


@dataclass(frozen=True, eq=False)
class PairScorer(LinearScorer):
    weights: csr_array  # float32, by candidate: a row for each item, then one for each pair
    starts: Rows  # item j forms a pair with each of partners[starts[j]:starts[j + 1]]
    partners: Rows

    @property
    def n_items(self) -> int:
        return self.weights.shape[1]

    def affinities(self, profile: Profile) -> Floats:
        items = profile.history.liked()
        rows = np.concatenate([items, self.n_items + pairs_among(items, self.starts, self.partners)])
        return spread(self.weights, rows, np.ones(len(rows), np.float32))
