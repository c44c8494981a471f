"""Item-to-item weights with no zeros to skip."""

from dataclasses import dataclass

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.item_to_item import LinearScorer


@dataclass(frozen=True, eq=False)
class DenseScorer(LinearScorer):
    weights: Floats  # float32, owned item by candidate, among `items`
    items: Rows  # ascending: those that had events, as the rest would only add zeros
    catalogue_size: int

    @property
    def n_items(self) -> int:
        return self.catalogue_size

    def affinities(self, profile: Profile) -> Floats:
        totals, affinities = np.zeros(len(self.items), np.float32), np.zeros(self.n_items, np.float32)
        liked = profile.history.liked()
        places = self.items.searchsorted(liked)
        for place in places[self.items.take(places, mode="clip") == liked].tolist():
            totals += self.weights[place]
        affinities[self.items] = totals
        return affinities
