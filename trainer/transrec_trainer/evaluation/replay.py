"""Replaying held-out events as requests, through the scorer that would serve them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.metrics import gains, rank_of
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer
from transrec_trainer.evaluation.holdout import Holdout

TREND_UPDATES, FEWEST_TREND_UPDATES, ITEMS_UPDATED = 200, 10, 20_000_000
"""How often a replay brings its trends up to date. Each time is a pass over the catalogue."""


@dataclass(slots=True)
class Request:
    event: int
    user: int
    profile: Profile
    seen: Rows
    target: int


def moments(holdout: Holdout, events: Rows, count: int) -> Iterator[tuple[Rows, Trends]]:
    """The requests in order of time, in batches, each with trends that count only events from before it."""
    log, trends = holdout.log, holdout.trends
    pending = np.flatnonzero(holdout.held & ~np.isnan(log.times))
    pending = pending[np.argsort(log.times[pending], kind="stable")]
    pending_times, counted = log.times[pending], 0
    events = events[np.lexsort((events, log.times[events]))]
    for batch in np.array_split(events, min(count, len(events))) if len(events) else ():
        if not np.isnan(now := log.times[batch[0]]):
            due = pending[counted : pending_times.searchsorted(now)]
            trends, counted = trends.after(log.items[due], log.times[due], log.interest[due]), counted + len(due)
        yield batch, trends


def replay(holdout: Holdout, events: Rows) -> Iterator[Request]:
    log = holdout.log
    updates = int(np.clip(ITEMS_UPDATED // log.n_items, FEWEST_TREND_UPDATES, TREND_UPDATES))
    for batch, trends in moments(holdout, events, updates):
        for event in batch.tolist():
            user, at = int(log.users[event]), log.times[event]
            history = log.history(user, event)
            profile = Profile(history, trends, history.away(at), log.context_sets[log.contexts[event]], user)
            yield Request(event, user, profile, history.seen(at), int(log.items[event]))


@dataclass(frozen=True)
class Ranking:
    """How a scorer did on each request whose item was eligible."""

    events: Rows
    ranks: Rows  # from 1; ties count against the held-out item
    lists: Rows  # (requests, k): the best items, in no order
    k: int

    def mean(self, metric: str = "ndcg") -> float:
        return float(gains(self.ranks, self.k)[metric].mean()) if len(self.ranks) else 0.0


def rank(scorer: Scorer, holdout: Holdout, events: Rows, k: int = 10) -> Ranking:
    """Rank each request's item within the whole catalogue, less what the user has seen.

    An item that neither an earlier event nor the catalogue names cannot be listed, and is a miss. It has a row
    only because someone is about to want it, and ranking it would give that away.
    """
    undescribed = np.array([not attributes for attributes in holdout.log.item_attributes])
    catalogue = np.arange(holdout.log.n_items, dtype=np.int32)
    length = min(k, len(catalogue))
    ranked, ranks, lists = [], [], []
    for request in replay(holdout, events):
        if request.target in request.seen:
            continue
        scores: Floats = scorer.score(scorer.encode(request.profile), catalogue)
        scores[request.seen] = scores[undescribed & request.profile.trends.unheard_of] = -np.inf
        ranked.append(request.event)
        ranks.append(rank_of(scores, request.target))
        lists.append(np.argpartition(-scores, length - 1)[:length].copy())
    return Ranking(np.array(ranked, int), np.array(ranks, int), np.array(lists, int).reshape(-1, length), k)
