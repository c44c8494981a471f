"""Whether the order of events that share a timestamp says anything about the user."""

import numpy as np

from transrec.core.arrays import Mask, Rows
from transrec.core.interactions import Interactions

SORTED_SHARE = 0.8
"""Ties that rise or fall by item id this often were sorted by whoever exported them."""
LEAST_GAIN = 1.08
"""In an order that means something, the same two items follow each other this much more often than once shuffled."""
LEAST_TIES = 50


def tied_to_previous(log: Interactions) -> Mask:
    """Events without a time are all tied."""
    times = np.nan_to_num(log.times, nan=-np.inf)
    return np.r_[False, (times[1:] == times[:-1]) & (log.users[1:] == log.users[:-1])][: len(log)]


def ties_are_arbitrary(log: Interactions) -> bool:
    """True where ties are sorted by id, or where shuffling them loses nothing. In doubt, order is kept."""
    if not log.timed:
        return True
    tied = tied_to_previous(log)
    later = np.flatnonzero(tied & (log.items != np.roll(log.items, 1)))
    if len(later) < LEAST_TIES:
        return False
    if _sorted_by_id(log, log.items[later - 1], log.items[later]):
        return True
    as_given = _repeated_steps(log.items, tied)
    shuffled = _repeated_steps(log.items[_shuffled(tied, np.random.default_rng(0))], tied)
    return as_given + 2 * as_given**0.5 < LEAST_GAIN * shuffled


def shuffle_arbitrary_ties(log: Interactions, random: np.random.Generator) -> Interactions:
    return log[_shuffled(tied_to_previous(log), random)] if log.timed and ties_are_arbitrary(log) else log


def _shuffled(tied: Mask, random: np.random.Generator) -> Rows:
    return np.argsort(np.cumsum(~tied) + random.random(len(tied)))


def _sorted_by_id(log: Interactions, first: Rows, second: Rows) -> bool:
    ids = log.item_ids.ids
    as_text = sorted(range(len(ids)), key=ids.__getitem__)
    as_numbers = sorted(as_text, key=lambda row: len(ids[row]))
    rising = [(places[first] < places[second]).mean() for places in map(np.argsort, (as_text, as_numbers))]
    return any(max(share, 1 - share) > SORTED_SHARE for share in rising)


def _repeated_steps(items: Rows, tied: Mask) -> int:
    """Of the steps from one tied event to the next, how many pairs are between the same two items."""
    later = np.flatnonzero(tied)
    counts = np.unique_counts(items[later - 1].astype(np.int64) << 32 | items[later]).counts
    return int((counts * (counts - 1)).sum() // 2)
