"""Splitting a log into events to train on and requests to replay."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from transrec.core.arrays import Mask, Rows
from transrec.core.events import MAX_AHEAD
from transrec.core.interactions import Interactions
from transrec.core.interest import Interest
from transrec.core.trends import Trends
from transrec_trainer.evaluation.bursts import without_bursts
from transrec_trainer.evaluation.ties import shuffle_arbitrary_ties

HELD_SHARE = 0.1
WIDER_SHARES = (0.2, 0.4)
"""Tried in turn where the newest events give too few requests, as those of new users or of one crawler."""
STRAY_SHARE = 0.001
"""So many of the events to train on may follow a held-out one, as some senders' clocks run ahead."""


@dataclass(frozen=True)
class Holdout:
    """A request is a held-out event, named by its position in `log`.

    It is made at the event's time, knows the user's earlier events, and hopes to be shown the event's item.
    """

    log: Interactions  # every event; each user's held-out ones come last
    held: Mask
    seed: int = 0

    @cached_property
    def train(self) -> Interactions:
        return self.log.part(~self.held)

    @cached_property
    def trends(self) -> Trends:
        """As of the cut."""
        train = self.train
        return Trends.empty(train.n_items).after(train.items, train.times, train.interest)

    @cached_property
    def requests(self) -> Rows:
        """The held-out events that show interest and follow some history, in random order."""
        log = self.log
        events = np.flatnonzero(self.held & (log.interest != Interest.NONE))
        return np.random.default_rng(self.seed).permutation(events[events > log.starts[log.users[events]]])

    @cached_property
    def typical(self) -> Rows:
        """The requests, less the excess of any one user or item. A random holdout has no excess."""
        return without_bursts(self.requests, self.log, self.train) if self.log.timed else self.requests

    @property
    def is_thin(self) -> bool:
        return 2 * len(self.typical) < requests_needed(self.log, least=0)

    @property
    def tuning(self) -> Rows:
        """The requests from which an algorithm may choose its settings."""
        return self.typical[len(self.testing) :]

    @property
    def testing(self) -> Rows:
        """The requests that measure a run, and that no algorithm reads."""
        return self.typical[: (len(self.typical) + 2) // 3]


def requests_needed(log: Interactions, least: int = 90) -> int:
    """Enough to tune on and to judge by."""
    return int(np.clip(0.02 * len(log), least, 1500))


def hold_out(log: Interactions, seed: int = 0, newer_than: int = 0) -> Holdout:
    """Hold out the newest tenth of events or, in a log without times, one random item a user.

    Only events that arrived after `newer_than` are held, so that a model trained up to there has seen none.
    """
    random = np.random.default_rng(seed)
    log = shuffle_arbitrary_ties(log, random)
    fresh = log.arrivals > newer_than
    if not log.timed:
        return held_last(log, _one_item_a_user(log, fresh, random), seed)
    events = np.flatnonzero(after_the_rest(log, fresh))
    newest_first = events[np.lexsort((log.arrivals[events], log.times[events]))][::-1]

    def newest(share: float) -> Holdout:
        held = np.zeros(len(log), bool)
        held[newest_first[: int(share * len(log))]] = True
        return held_last(log, held, seed)

    usual = newest(HELD_SHARE)
    wider = map(newest, WIDER_SHARES) if usual.is_thin and len(events) > usual.held.sum() else ()
    return next((holdout for holdout in wider if not holdout.is_thin), usual)


def held_last(log: Interactions, held: Mask, seed: int = 0) -> Holdout:
    """The holdout of those events, each moved behind the rest of its user's history."""
    order = np.argsort(2 * log.users.astype(np.int64) + held, kind="stable")
    return Holdout(log[order], held[order], seed)


def after_the_rest(log: Interactions, chosen: Mask) -> Mask:
    """Those of the chosen events that happened after the others.

    One that only arrived later, as from an old file, cannot be held out: a fit would learn to predict the past.
    """
    rest = ~chosen & ~np.isnan(log.times)
    times, cuts = log.times[rest], np.full(log.n_users, -np.inf)
    if len(times):
        cuts[:] = max(np.quantile(times, 1 - STRAY_SHARE), times.max() - MAX_AHEAD.total_seconds())
        np.maximum.at(cuts, log.users[rest], times)
    return chosen & (log.times >= cuts[log.users])


def _one_item_a_user(log: Interactions, fresh: Mask, random: np.random.Generator) -> Mask:
    events = random.permutation(np.flatnonzero(fresh & (np.diff(log.starts)[log.users] > 1)))
    # Short histories would otherwise give up a third of the log, and the rehearsal would not resemble the run.
    chosen = random.permutation(events[np.unique(log.users[events], return_index=True)[1]])
    chosen = chosen[: int(HELD_SHARE * len(log))]
    held_item = np.full(log.n_users, -1)
    held_item[log.users[chosen]] = log.items[chosen]
    return fresh & (log.items == held_item[log.users])
