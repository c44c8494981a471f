"""The ways in which `transrec evaluate` holds events out and ranks them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from transrec.core.arrays import Rows
from transrec.core.errors import InvalidInput
from transrec.core.interactions import Interactions
from transrec.core.interest import Interest
from transrec.core.metrics import rank_of
from transrec.serving.scorers.base import Scorer
from transrec_trainer.evaluation.holdout import Holdout, held_last, hold_out
from transrec_trainer.evaluation.replay import Ranking, Request, rank, replay
from transrec_trainer.evaluation.ties import shuffle_arbitrary_ties

PAPER_LEAST_ITEMS = 20
PAPER_RIVALS = 100


@dataclass(frozen=True)
class Trial:
    """A split of the log, and the requests on which every algorithm is measured."""

    protocol: str
    holdout: Holdout
    requests: Rows  # in random order
    rivals: int | None = None  # how many sampled items the held-out one competes with; None for the whole catalogue

    def rank(self, scorer: Scorer, k: int = 10) -> Ranking:
        if self.rivals is None:
            return rank(scorer, self.holdout, self.requests, k)
        events, ranks, lists = [], [], []
        for request, candidates in self.sampled():
            scores = scorer.score(scorer.encode(request.profile), candidates)
            events.append(request.event)
            ranks.append(rank_of(scores, 0))
            lists.append(np.resize(candidates[np.argsort(scores)[::-1]], k))
        return Ranking(np.array(events, int), np.array(ranks, int), np.array(lists, int).reshape(-1, k), k)

    def sampled(self) -> Iterator[tuple[Request, Rows]]:
        """Each request with its item and then its rivals: items of the log that the user has no event with."""
        log, random = self.holdout.log, np.random.default_rng(self.holdout.seed)
        catalogue = np.unique(log.items)
        for request in replay(self.holdout, self.requests):
            own = log.history(request.user).items
            drawn = random.choice(catalogue, min(PAPER_RIVALS + len(own), len(catalogue)), replace=False)
            yield request, np.append(np.int32(request.target), drawn[~np.isin(drawn, own)][: self.rivals])

    def at_most(self, count: int) -> "Trial":
        return replace(self, requests=self.requests[:count])

    def long_tail(self, share: float) -> "Trial":
        """The trial without any event of that share of the items, the most popular in training."""
        log, held = self.holdout.log, self.holdout.held
        counts = np.bincount(self.holdout.train.items, minlength=log.n_items)
        kept = ~np.isin(log.items, np.argsort(-counts, kind="stable")[: round(share * log.n_items)])
        holdout = Holdout(log[kept], held[kept], self.holdout.seed)
        requests = (np.cumsum(kept) - 1)[self.requests[kept[self.requests]]]
        return replace(self, holdout=holdout, requests=requests[np.isin(requests, holdout.requests)])


def make_trial(log: Interactions, protocol: str | None = None, seed: int = 0) -> Trial:
    """With no protocol named, `time` where the events have times and `leave-one-out` where they have none."""
    protocol = protocol or ("time" if log.timed else "leave-one-out")
    if protocol not in PROTOCOLS:
        raise InvalidInput(f"protocol: there is no {protocol!r}. Choose from {', '.join(PROTOCOLS)}.")
    return PROTOCOLS[protocol](log, seed)


def _time(log: Interactions, seed: int) -> Trial:
    if not log.timed:
        raise InvalidInput("protocol: `time` needs timestamps, and most events have none. Use leave-one-out.")
    holdout = hold_out(log, seed)
    return Trial("time", holdout, holdout.requests)


def _leave_one_out(log: Interactions, seed: int) -> Trial:
    """Each user's last new item is held out with all that follows it or, without times, a random item."""
    random, positions = np.random.default_rng(seed), np.arange(len(log))
    log = shuffle_arbitrary_ties(log, random)
    firsts = np.sort(np.unique(log.users.astype(np.int64) * log.n_items + log.items, return_index=True)[1])
    firsts = firsts[(np.bincount(log.users[firsts])[log.users[firsts]] > 1) & (log.interest[firsts] != Interest.NONE)]
    firsts = firsts[firsts > log.starts[log.users[firsts]]][::-1] if log.timed else random.permutation(firsts)
    users, choices = np.unique(log.users[firsts], return_index=True)
    chosen = np.full(log.n_users, len(log))
    chosen[users] = firsts[choices]
    held = positions >= chosen[log.users]
    if not log.timed:
        held[held] = log.items[held] == log.items[chosen[log.users[held]]]
    holdout = held_last(log, held, seed)
    first_held = holdout.held & ~np.roll(holdout.held, 1)
    return Trial("leave-one-out", holdout, random.permutation(np.flatnonzero(first_held)))


def _paper(log: Interactions, seed: int) -> Trial:
    active = np.diff(log.matrix.indptr) >= PAPER_LEAST_ITEMS
    if not active.any():
        raise InvalidInput(f"protocol: `paper` needs users with {PAPER_LEAST_ITEMS} or more items. Use another.")
    return replace(_leave_one_out(log[active[log.users]], seed), protocol="paper", rivals=PAPER_RIVALS)


PROTOCOLS = {"time": _time, "leave-one-out": _leave_one_out, "paper": _paper}
