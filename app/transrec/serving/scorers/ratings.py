"""Predicted ratings, from item factors and a user's factors worked out from their ratings on each request."""

from dataclasses import dataclass

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.base import Scorer


@dataclass(frozen=True, eq=False)
class RatingScorer(Scorer[Floats]):
    """A rating is mean + deviation × (b_u + b_i + p·q), clipped to the scale. A query is [b_u, p]."""

    item_biases: Floats  # float32
    item_factors: Floats  # float32, a row [1, q] for each item
    mean: float
    deviation: float
    lowest: float
    highest: float
    l2: float  # a user's penalty is this, plus l2_per_rating for each of their ratings
    l2_per_rating: float

    @property
    def n_items(self) -> int:
        return len(self.item_biases)

    def encode(self, profile: Profile) -> Floats:
        newest_first = profile.history[~np.isnan(profile.history.ratings)][::-1]
        items, last = np.unique(newest_first.items, return_index=True)
        ratings = newest_first.ratings[last].clip(self.lowest, self.highest)
        unexplained = (ratings - self.mean) / self.deviation - self.item_biases[items]
        factors = self.item_factors[items]
        ridge = (self.l2 + self.l2_per_rating * len(items)) * np.eye(factors.shape[1])
        return np.linalg.solve(factors.T @ factors + ridge, unexplained @ factors).astype(np.float32)

    def score(self, query: Floats, rows: Rows) -> Floats:
        standard = self.item_biases[rows] + self.item_factors.take(rows, axis=0) @ query
        return (self.mean + self.deviation * standard).clip(self.lowest, self.highest)

    def parts(self, query: Floats, row: int) -> dict[str, float]:
        shares = {
            "mean_rating": self.mean,
            "user_bias": self.deviation * float(query[0]),
            "item_bias": self.deviation * float(self.item_biases[row]),
            "affinity": self.deviation * float(self.item_factors[row, 1:] @ query[1:]),
        }
        total = sum(shares.values())
        return shares | {"clipping": min(max(total, self.lowest), self.highest) - total}
