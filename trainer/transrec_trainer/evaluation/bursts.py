"""Thinning held-out requests, so that a crawler or a newsletter does not decide a model's settings or its fate."""

import numpy as np

from transrec.core.arrays import Mask, Rows
from transrec.core.interactions import Interactions
from transrec.core.interest import HOUR

USER_SHARE, ITEM_SHARE = 0.05, 0.02
"""The most of the requests that one user or item keeps."""
USUAL_PEAKS = 2
"""Where a few users or items always rule, one may have this many times the share that was usual just before."""
CRAWLERS = 2
"""So many of the busiest users do not count as usual."""
ALWAYS_KEPT = 20
RECENT_SHARE = 0.1


def without_bursts(requests: Rows, log: Interactions, train: Interactions) -> Rows:
    """The requests are in random order, and keep it."""
    times = train.times[~np.isnan(train.times)]
    if not len(times):
        return requests
    recent = train.times >= np.quantile(times, 1 - RECENT_SHARE)
    usual = USUAL_PEAKS * _top_share(train.users[recent], CRAWLERS) * len(requests)
    requests = requests[_within_share(log.users[requests], USER_SHARE, max(ALWAYS_KEPT, int(usual)))]

    share, kept = max(ITEM_SHARE, USUAL_PEAKS * _top_share(train.items[recent])), np.empty(len(requests), bool)
    returns = log.times[requests] - log.times[requests - 1] >= HOUR
    for kind in (returns, ~returns):  # each has weights of its own, and returns are few
        kept[kind] = _within_share(log.items[requests[kind]], share, ALWAYS_KEPT)
    return requests[kept]


def _top_share(groups: Rows, skipping: int = 0) -> float:
    counts = np.sort(np.unique_counts(groups).counts)[::-1]
    return counts[skipping:].max(initial=0).item() / len(groups)


def _within_share(groups: Rows, share: float, least: int) -> Mask:
    """Each group's first members, until it has `least` and that share of all that are kept."""
    counts = np.unique_counts(groups).counts
    most = counts.max(initial=0)
    while most > (fair := max(least, int(share * np.minimum(counts, most).sum()))):
        most = fair
    kept = np.empty(len(groups), bool)
    kept[np.argsort(groups, kind="stable")] = np.arange(len(groups)) - (counts.cumsum() - counts).repeat(counts) < most
    return kept
