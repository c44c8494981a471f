"""One user's events, as a scorer reads them."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.interest import DAY, HOUR, SEEN_FOR, Interest

GAP_EDGES = np.array([1, 10, 30, 120, HOUR, DAY, 7 * DAY, 30 * DAY])
"""Models see a pause only as its step: how many of these lengths, in seconds, it reaches."""
GAP_STEPS = len(GAP_EDGES) + 1
RETURNING = int(np.searchsorted(GAP_EDGES, HOUR, "right"))
"""The first step at which a user has left their session."""
_GAP_EDGES, _SEEN_FOR_GOOD = GAP_EDGES.tolist(), np.isinf(SEEN_FOR)
_LONGEST_SEEN = float(SEEN_FOR[~_SEEN_FOR_GOOD].max())


def gap_step(seconds: Floats) -> Rows:
    """The step of each pause. One of unknown length (NaN) counts as the longest."""
    return GAP_EDGES.searchsorted(seconds, "right")


@dataclass(slots=True)
class History:
    """Oldest first. Events without a time come before the rest."""

    items: Rows  # int32
    times: Floats  # float64 seconds since 1970, NaN where unknown
    interest: Rows  # int8, an Interest
    ratings: Floats  # float32, NaN where unrated

    @classmethod
    def of(cls, items: Rows | list[int], at: float = np.nan) -> Self:
        """Strong interest in each item, all at one time."""
        count = len(items)
        return cls(
            np.asarray(items, np.int32),
            np.full(count, at, np.float64),
            np.full(count, Interest.STRONG, np.int8),
            np.full(count, np.nan, np.float32),
        )

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, which: slice | Rows | Mask) -> "History":
        return History(self.items[which], self.times[which], self.interest[which], self.ratings[which])

    def latest(self) -> Rows:
        """In order of row, the place of the last event with each item, unless that shows no interest, as a refund."""
        places = len(self) - 1 - np.unique(self.items[::-1], return_index=True)[1]
        return places[self.interest[places] != Interest.NONE]

    def liked(self) -> Rows:
        """The distinct items that the user showed interest in and did not go back on, in order of row."""
        return self.items[self.latest()]

    def seen(self, at: float) -> Rows:
        """The items to leave out of a list made at that time, with repeats."""
        seen = _SEEN_FOR_GOOD.take(self.interest)
        if len(seen) and at - self.times.item(-1) < _LONGEST_SEEN:
            seen |= at - self.times < SEEN_FOR.take(self.interest)
        return self.items[seen]

    def away(self, at: float) -> int:
        """The step of the pause between the last event and that time."""
        return bisect_right(_GAP_EDGES, at - self.times.item(-1)) if len(self.times) else GAP_STEPS - 1
