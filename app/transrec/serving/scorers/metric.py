"""The distance between a user's vector and an item's: CML."""

from dataclasses import dataclass

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.keyed import UserVectors, fold_in, sample_pairs


@dataclass(frozen=True, eq=False)
class MetricScorer(UserVectors, Scorer[Floats]):
    items: Floats  # (items, width), float32
    margin: float

    @property
    def n_items(self) -> int:
        return len(self.items)

    def encode(self, profile: Profile) -> Floats:
        return self.user_vector(profile)

    def score(self, query: Floats, rows: Rows) -> Floats:
        gaps = self.items.take(rows, 0) - query
        return -np.vecdot(gaps, gaps)

    def item_vectors(self) -> Floats:
        return self.items

    def probe(self, query: Floats) -> Floats:
        return query

    def new_user(self, liked: Rows) -> Floats:
        return fold_in_hinge(self.items, liked, self.margin)


def fold_in_hinge(items: Floats, liked: Rows, margin: float, relation: Floats | float = 0.0) -> Floats:
    """The p in the unit ball for which p + relation lies nearer to the liked items than to others, by the margin."""
    owned, unowned = (items[rows] - relation for rows in sample_pairs(liked, len(items)))
    offsets = margin + np.vecdot(owned, owned) - np.vecdot(unowned, unowned)
    return fold_in(items[liked].mean(0), 1.0, 2 * (unowned - owned), offsets, lambda excess: excess > 0)
