"""Scores that are a sum of weights from each item of the history to the candidate."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numba
import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.interest import DAY
from transrec.core.profile import Profile
from transrec.serving.scorers.base import Scorer

TIE_BREAK = np.float32(1e-6)
"""The weight of an item's log count: enough to order items that the weights leave equal, most of them at 0."""


def spread(weights: csr_array, rows: Rows, amounts: Floats) -> Floats:
    """amounts @ weights[rows] as a dense float32 vector. Rows may repeat."""
    totals = np.zeros(weights.shape[1], np.float32)
    _add_rows(weights.indptr, weights.indices, weights.data, rows, amounts, totals)
    return totals


@numba.njit(cache=True, nogil=True)
def _add_rows(starts: Rows, columns: Rows, values: Floats, rows: Rows, amounts: Floats, totals: Floats) -> None:
    for place, row in enumerate(rows):
        amount = np.float32(amounts[place])
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            totals[np.uint32(columns[entry])] += amount * values[entry]


def owned(history: History, half_life_days: float = 0) -> tuple[Rows, Floats]:
    """The items that the user likes, and how much each counts.

    An item counts 1, halved for each half-life from its last event to the user's last. A half-life of 0 means
    no decay. An event without a time counts as the oldest that has one.
    """
    if not half_life_days or np.isnan(history.times).all():
        items = history.liked()
        return items, np.ones(len(items), np.float32)
    last = history.latest()
    items, times = history.items[last], np.fmax(history.times[last], np.nanmin(history.times))
    return items, np.exp2((times - times.max(initial=-np.inf)) / (DAY * half_life_days)).astype(np.float32)


class Affinities(NamedTuple):
    of_items: Floats  # float32, for the whole catalogue
    levels: Floats  # the log of each item's count, as of the request


class LinearScorer(Scorer[Affinities]):
    """Scores the whole catalogue at once, and breaks ties by popularity."""

    log_odds: ClassVar[bool] = False

    @abstractmethod
    def affinities(self, profile: Profile) -> Floats: ...

    def encode(self, profile: Profile) -> Affinities:
        return Affinities(self.affinities(profile), profile.trends.levels[:, 0])

    def score(self, query: Affinities, rows: Rows) -> Floats:
        return query.of_items.take(rows) + self.popularity(query, rows)

    def popularity(self, query: Affinities, rows: Rows) -> Floats:
        return TIE_BREAK * query.levels[rows]

    def parts(self, query: Affinities, row: int) -> dict[str, float]:
        return {"co_occurrence": float(query.of_items[row]), "popularity": float(TIE_BREAK * query.levels[row])}


@dataclass(frozen=True, eq=False)
class ItemToItemScorer(LinearScorer):
    weights: csr_array  # float32, owned item by candidate
    half_life_days: float = 0

    @property
    def n_items(self) -> int:
        return self.weights.shape[1]

    def affinities(self, profile: Profile) -> Floats:
        return spread(self.weights, *owned(profile.history, self.half_life_days))
