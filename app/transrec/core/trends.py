"""How popular each item is, over all time and lately."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Self

import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.cutoff import cutoff
from transrec.core.digests import digest_of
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
        np.multiply(self.counts, np.exp(-passed / SPANS), out=counts[: len(self.counts)])
        strength = STRENGTH[interest].astype(np.float64)
        for column, span in enumerate(SPANS):
            weights = strength if span == inf else strength * np.nan_to_num(np.exp(-ages / span))
            np.add.at(counts[:, column], items, weights)
        return Trends(counts, clock)

    def covering(self, n_items: int) -> "Trends":
        """With a row for each of that many items. Those without events lead nothing, so what was worked out holds."""
        if len(self.counts) >= n_items:
            return self
        more = ((0, n_items + n_items // 256 - len(self.counts)), (0, 0))  # and for the next few, which spares copies
        wider = Trends(np.pad(self.counts, more), self.clock)
        vars(wider).update(
            levels=np.pad(self.levels, more), digest=self.digest, leaders=self.leaders, _leaders_by=self._leaders_by
        )
        return wider

    @cached_property
    def levels(self) -> Floats:
        """(items, spans), float32: the log of each count, which is what scorers weigh."""
        return np.log1p(self.counts, out=np.empty(self.counts.shape, np.float32))

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self.levels)

    @cached_property
    def unheard_of(self) -> Mask:
        """The items that nobody has shown interest in."""
        return self.counts[:, 0] == 0

    @cached_property
    def leaders(self) -> Rows:
        """The most wanted items, in order of their best place over any span."""
        return _leading(self.counts.T)

    def leaders_by(self, weights: Floats) -> Rows:
        """The same, by each of some weightings of the levels: (weightings, spans)."""
        key = weights.tobytes()
        if key not in self._leaders_by:
            self._leaders_by[key] = _leading(weights @ self.levels.T)
        return self._leaders_by[key]


def _leading(lines: Floats) -> Rows:
    """The places that lead a line of scores with one above zero, in order of their best rank."""
    best = np.array([_best_places(line) for line in lines])
    by_place = best.T[np.take_along_axis(lines, best, axis=1).T > 0]
    return by_place[np.sort(np.unique(by_place, return_index=True)[1])].astype(np.int32)


def _best_places(scores: Floats) -> Rows:
    """Best first. Ties go to the first, so that rows added at the end change nothing."""
    places = np.flatnonzero(scores >= cutoff(scores, LEADERS)) if len(scores) > LEADERS else np.arange(len(scores))
    return places[np.argsort(-scores[places], kind="stable")[:LEADERS]]


def _ages(times: Floats, since: float) -> Floats:
    """How long before the newest each time is, with the lulls after `since` cut short."""
    moments = np.unique(times[np.isfinite(times) & (times >= since)])
    if not len(moments):
        return np.full(len(times), np.nan)
    excess = np.maximum(0, np.diff(moments) - LONGEST_LULL)
    ends, cuts = moments[1:][excess > 0], excess[excess > 0]
    later_cuts = np.append(cuts[::-1].cumsum()[::-1], 0)
    return moments[-1] - times - later_cuts[ends.searchsorted(times, "right")]
