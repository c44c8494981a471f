"""How popular each item is, over all time and lately."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Self

import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.interest import DAY, STRENGTH

SPANS = np.array([inf, 30 * DAY, 7 * DAY, 2 * DAY])
"""Each count forgets an event by a factor of e over its span."""
LONGEST_LULL = 2 * DAY
"""A longer time without any event counts as this long. Or one live event after an old log would wipe the trends."""
LEADERS = 1000


@dataclass(frozen=True, eq=False)
class Trends:
    """Decayed counts as of the newest event, never the wall clock, so an idle shop keeps its bestsellers."""

    counts: Floats  # (items, spans), float64
    clock: float  # the time of the newest event; -inf before any
    _leaders_by: dict[bytes, Rows] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def empty(cls, n_items: int) -> Self:
        return cls(np.zeros((n_items, len(SPANS))), -inf)

    def after(self, items: Rows, times: Floats, interest: Rows, n_items: int = 0) -> "Trends":
        """These trends with more events, and room for at least `n_items`.

        An event without a time counts only towards the all-time figure.
        """
        clock = float(np.fmax.reduce(times, initial=self.clock))
        ages = _ages(np.append(times, self.clock), since=self.clock)
        counts = np.zeros((max(len(self.counts), n_items, items.max(initial=-1) + 1), len(SPANS)))
        ages, passed = ages[:-1], ages[-1] if self.clock > -inf else 0.0
        counts[: len(self.counts)] = self.counts * np.exp(-passed / SPANS)
        strength = STRENGTH[interest]
        for column, span in enumerate(SPANS):
            weights = strength if span == inf else strength * np.nan_to_num(np.exp(-ages / span))
            counts[:, column] += np.bincount(items, weights, len(counts))
        return Trends(counts, clock)

    @cached_property
    def levels(self) -> Floats:
        """(items, spans), float32: the log of each count, which is what scorers weigh."""
        return np.log1p(self.counts).astype(np.float32)

    @cached_property
    def unheard_of(self) -> Mask:
        """The items that nobody has shown interest in."""
        return self.counts[:, 0] == 0

    @cached_property
    def leaders(self) -> Rows:
        """The most wanted items, in order of their best place over any span."""
        return _leading(self.counts)

    def leaders_by(self, weights: Floats) -> Rows:
        """The same, by each of some weightings of the levels: (weightings, spans)."""
        key = weights.tobytes()
        if key not in self._leaders_by:
            self._leaders_by[key] = _leading(self.levels @ weights.T)
        return self._leaders_by[key]


def _leading(scores: Floats) -> Rows:
    """The rows that lead a column with a score above zero, in order of their best place."""
    count = min(LEADERS, len(scores))
    best = np.column_stack([np.argpartition(-column, count - 1)[:count] for column in scores.T])
    scores = np.take_along_axis(scores, best, axis=0)
    order = np.argsort(-scores, axis=0, kind="stable")
    by_place = np.take_along_axis(best, order, axis=0)[np.take_along_axis(scores, order, axis=0) > 0]
    return by_place[np.sort(np.unique(by_place, return_index=True)[1])].astype(np.int32)


def _ages(times: Floats, since: float) -> Floats:
    """How long before the newest each time is, with the lulls after `since` cut short."""
    moments = np.unique(times[np.isfinite(times) & (times >= since)])
    if not len(moments):
        return np.full(len(times), np.nan)
    excess = np.maximum(0, np.diff(moments) - LONGEST_LULL)
    ends, cuts = moments[1:][excess > 0], excess[excess > 0]
    later_cuts = np.append(cuts[::-1].cumsum()[::-1], 0)
    return moments[-1] - times - later_cuts[ends.searchsorted(times, "right")]
