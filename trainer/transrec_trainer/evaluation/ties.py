"""Whether the order of events that share a timestamp says anything about the user."""

import numpy as np

from transrec.core.arrays import Mask, Rows
from transrec.core.interactions import Interactions

SORTED_SHARE = 0.8
"""Ties that rise or fall by item id this often were sorted by whoever exported them."""
LEAST_AGREEMENT = 0.55
"""Two users agree on which of two items comes first half the time by chance."""
LEAST_TIES = 50


def tied_to_previous(log: Interactions) -> Mask:
    """Events without a time are all tied."""
    times = np.nan_to_num(log.times, nan=-np.inf)
    return np.r_[False, (times[1:] == times[:-1]) & (log.users[1:] == log.users[:-1])][: len(log)]


def ties_are_arbitrary(log: Interactions) -> bool:
    """True where ties are sorted by id, or where users do not agree on their order. In doubt, order is kept."""
    if not log.timed:
        return True
    later = np.flatnonzero(tied_to_previous(log) & (log.items != np.roll(log.items, 1)))
    if len(later) < LEAST_TIES:
        return False
    first, second = log.items[later - 1].astype(np.int64), log.items[later].astype(np.int64)
    return _sorted_by_id(log, first, second) or _without_agreement(first, second)


def shuffle_arbitrary_ties(log: Interactions, random: np.random.Generator) -> Interactions:
    if not log.timed or not ties_are_arbitrary(log):
        return log
    return log[np.argsort(np.cumsum(~tied_to_previous(log)) + random.random(len(log)))]


def _sorted_by_id(log: Interactions, first: Rows, second: Rows) -> bool:
    ids = log.item_ids.ids
    as_text = sorted(range(len(ids)), key=ids.__getitem__)
    as_numbers = sorted(as_text, key=lambda row: len(ids[row]))
    rising = [(places[first] < places[second]).mean() for places in map(np.argsort, (as_text, as_numbers))]
    return any(max(share, 1 - share) > SORTED_SHARE for share in rising)


def _without_agreement(first: Rows, second: Rows) -> bool:
    _, pairs, counts = np.unique(
        np.minimum(first, second) << 32 | np.maximum(first, second), return_inverse=True, return_counts=True
    )
    rising = np.bincount(pairs, first < second)
    comparisons = (counts * (counts - 1)).sum() / 2
    opposed = (rising * (counts - rising)).sum()
    return bool(comparisons and 1 - opposed / comparisons + comparisons**-0.5 < LEAST_AGREEMENT)
