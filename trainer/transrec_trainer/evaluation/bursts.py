"""Thinning held-out requests, so that a crawler or a newsletter does not decide a model's settings or its fate."""

import numpy as np

from transrec.core.arrays import Mask, Rows
from transrec.core.interactions import Interactions
from transrec.core.interest import HOUR

USER_SHARE, ITEM_SHARE = 0.05, 0.02
"""The most of the requests that one user or item keeps."""
USUAL_PEAKS = 2
"""Where bestsellers or new releases rule, an item may have this many times the share that the top one had before."""
ALWAYS_KEPT = 20
RECENT_SHARE = 0.1


def without_bursts(requests: Rows, log: Interactions, train: Interactions) -> Rows:
    """The requests are in random order, and keep it."""
    requests = requests[_within_share(log.users[requests], USER_SHARE)]
    share, kept = max(ITEM_SHARE, USUAL_PEAKS * _top_share(train)), np.empty(len(requests), bool)
    returns = log.times[requests] - log.times[requests - 1] >= HOUR
    for kind in (returns, ~returns):  # each has weights of its own, and returns are few
        kept[kind] = _within_share(log.items[requests[kind]], share)
    return requests[kept]


def _top_share(log: Interactions) -> float:
    """Of the commonest item, in the newest events."""
    timed = ~np.isnan(log.times)
    if not timed.any():
        return 1
    recent = log.items[log.times >= np.quantile(log.times[timed], 1 - RECENT_SHARE)]
    return np.bincount(recent).max().item() / len(recent)


def _within_share(groups: Rows, share: float) -> Mask:
    """Each group's first members, until it has that share of all that are kept."""
    counts = np.unique_counts(groups).counts
    most = counts.max(initial=0)
    while most > (fair := max(ALWAYS_KEPT, int(share * np.minimum(counts, most).sum()))):
        most = fair
    kept = np.empty(len(groups), bool)
    kept[np.argsort(groups, kind="stable")] = np.arange(len(groups)) - (counts.cumsum() - counts).repeat(counts) < most
    return kept
