"""A global item-to-item model, mixed with a local one for the user's cluster or the request's context."""

from abc import abstractmethod
from dataclasses import dataclass

import numba
import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.item_to_item import LinearScorer, owned, spread


@dataclass(frozen=True, eq=False)
class _MixingScorer(LinearScorer):
    weights: csr_array  # float32: the global model's square matrix, and each local model's below it

    @property
    def n_items(self) -> int:
        return self.weights.shape[1]

    @abstractmethod
    def mix(self, profile: Profile) -> tuple[int, float]:
        """The local model to use, counted from 0, and the global model's share."""

    def _mixed(self, profile: Profile, items: Rows, amounts: Floats) -> Floats:
        local, share = self.mix(profile)
        rows = np.concatenate([items, items + (1 + local) * self.n_items])
        return spread(self.weights, rows, np.concatenate([share * amounts, (1 - share) * amounts]))


@dataclass(frozen=True, eq=False)
class ContextScorer(_MixingScorer):
    key: str
    values: list[str]  # of that key, one for each local model
    global_share: float
    half_life_days: float = 0

    def mix(self, profile: Profile) -> tuple[int, float]:
        value = profile.context.get(self.key)
        return (self.values.index(value), self.global_share) if value in self.values else (0, 1.0)

    def affinities(self, profile: Profile) -> Floats:
        return self._mixed(profile, *owned(profile.history, self.half_life_days))


@dataclass(frozen=True, eq=False)
class ClusterScorer(_MixingScorer):
    least_global_share: float

    def mix(self, profile: Profile) -> tuple[int, float]:
        return self.best_mix(profile.history.liked())

    def affinities(self, profile: Profile) -> Floats:
        return self._mixed(profile, *owned(profile.history))

    def best_mix(self, items: Rows, cluster: int = 0, share: float = 1.0) -> tuple[int, float]:
        """The cluster and global share that rebuild these items best. On a tie, those that were given."""
        weights, least = self.weights, self.least_global_share
        return _best_mix(weights.indptr, weights.indices, weights.data, self.n_items, items, cluster, share, least)


@numba.njit(cache=True, nogil=True)
def _best_mix(
    starts: Rows, columns: Rows, values: Floats, n_items: int, items: Rows, cluster: int, share: float, least: float
) -> tuple[int, float]:
    # With x the global scores, y the local ones and r the history, the error is |r − y − g (x − y)|².
    x, y = np.zeros(n_items), np.zeros(n_items)
    xx, _, xr = _score_and_multiply(starts, columns, values, items, x, x, items)
    n_clusters = (len(starts) - 1) // n_items - 1
    best, best_share, least_error = cluster, share, np.inf
    for turn in range(n_clusters):
        local = (cluster + turn) % n_clusters
        rows = items + (1 + local) * n_items
        yy, xy, yr = _score_and_multiply(starts, columns, values, rows, y, x, items)
        for row in rows:
            for entry in range(starts[row], starts[row + 1]):
                y[columns[entry]] = 0
        along, apart = xr - xy - yr + yy, xx - 2 * xy + yy
        g = min(max(along / apart, least), 1.0) if apart > 1e-12 else share
        error = yy - 2 * yr - 2 * g * along + g * g * apart
        if error < least_error - 1e-9:
            best, best_share, least_error = local, g, error
    return best, best_share


@numba.njit(cache=True, nogil=True)
def _score_and_multiply(
    starts: Rows, columns: Rows, values: Floats, rows: Rows, scores: Floats, others: Floats, items: Rows
) -> tuple[float, float, float]:
    """Sum the rows into `scores`, and return its dot products with itself, `others` and the history."""
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            scores[columns[entry]] += values[entry]
    own = shared = rebuilt = 0.0
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            own += values[entry] * scores[columns[entry]]
            shared += values[entry] * others[columns[entry]]
    for item in items:
        rebuilt += scores[item]
    return own, shared, rebuilt
