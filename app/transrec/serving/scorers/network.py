"""A small network over a user's vector and an item's: MLP and NeuMF."""

from dataclasses import dataclass

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.keyed import UserVectors


@dataclass(frozen=True, eq=False)
class NetworkScorer(UserVectors, Scorer[Floats]):
    """A user's vector is their half of the first layer, followed for NeuMF by their factors.

    Fitting a new user's vector through the layers is not a convex problem, so they get the mean vector of the
    users who own their items.
    """

    item_halves: Floats  # (items, units): each item's half of the first layer, with its bias
    item_factors: Floats  # (items, width) for NeuMF, (items, 0) for MLP
    second: Floats
    second_bias: Floats
    third: Floats
    third_bias: Floats
    output: Floats
    output_bias: float
    owners: Floats  # for each item, the mean vector of its users

    @property
    def n_items(self) -> int:
        return len(self.item_halves)

    def encode(self, profile: Profile) -> Floats:
        return self.user_vector(profile)

    def score(self, query: Floats, rows: Rows) -> Floats:
        return self._network(query, rows) + self._factors(query, rows)

    def parts(self, query: Floats, row: int) -> dict[str, float]:
        rows = np.array([row])
        parts = {"network": self._network(query, rows).item()}
        return parts | {"affinity": self._factors(query, rows).item()} if self.item_factors.size else parts

    def new_user(self, liked: Rows) -> Floats:
        return self.owners[liked].mean(0)

    def _network(self, query: Floats, rows: Rows) -> Floats:
        hidden = np.maximum(self.item_halves.take(rows, 0) + query[: len(self.second)], 0)
        hidden = np.maximum(hidden @ self.second + self.second_bias, 0)
        return np.maximum(hidden @ self.third + self.third_bias, 0) @ self.output + self.output_bias

    def _factors(self, query: Floats, rows: Rows) -> Floats:
        return self.item_factors.take(rows, 0) @ query[len(self.second) :]
