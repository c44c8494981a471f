"""Held-out requests as contests between the item that the user took and its likely rivals."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import RETURNING
from transrec.core.interest import STRENGTH
from transrec.serving.scorers.blend import Blended, BlendScorer
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.evaluation.replay import Request, replay
from transrec_trainer.neural.transrec.vocabulary import gaps_of

RIVALS = 80
"""From TransRec and from the links each, and half as many from the trends."""
BYSTANDERS = 30
"""Random items that stand for the rest of the catalogue."""
TARGETS_A_RETURN = 8


class Contest(NamedTuple):
    leads: Floats  # (features, rivals): each rival's features less the wanted item's
    counts: Floats  # (rivals,): how many items each stands for
    situation: tuple[int, float]
    weight: float
    repeat: bool  # whether the wanted item had been seen
    of_request: int  # how many contests its request has


def hold_contests(blend: BlendScorer, holdout: Holdout, most: int) -> Iterator[tuple[Contest | None, Contest | None]]:
    """For each wanted item: its contest among unseen items, if it is one, and its contest with seen ones let in."""
    log, random = holdout.log, np.random.default_rng(holdout.seed)
    items, wishes = blend.transrec.items, _wishes(holdout, most)
    half_norms = 0.5 * np.square(items).sum(axis=1)
    for request in replay(holdout, np.fromiter(wishes, int)):
        # As in serving, an item that nobody has wanted yet is not among the model's candidates.
        unheard_of = request.profile.trends.unheard_of
        events = [event for event in wishes[request.event] if not unheard_of[log.items[event]]]
        if not events:
            continue
        query = blend.encode(request.profile)
        rivals = _rivals(blend, query, request, items @ blend.probe(query) - half_norms)
        bystanders = np.setdiff1d(random.integers(log.n_items, size=BYSTANDERS), rivals)
        rows = np.concatenate([rivals, bystanders])
        counts = np.r_[np.ones(len(rivals)), np.full(len(bystanders), max(1, log.n_items / BYSTANDERS))]
        features = blend.features(query, np.concatenate([rows, log.items[events]], dtype=np.int32))
        unseen, situation = ~np.isin(rows, request.seen), blend.situation(request.profile)
        for place, event in enumerate(events, len(rows)):
            leads, repeat = features[:, : len(rows)] - features[:, place, None], log.items[event] in request.seen
            others, weight = (rows != log.items[event]) & ~unheard_of[rows], float(STRENGTH[log.interest[event]])
            among_new, among_all = (
                Contest(leads[:, chosen], counts[chosen], situation, weight, repeat, len(events))
                if chosen.any()
                else None
                for chosen in (others & unseen, others)
            )
            yield None if repeat else among_new, among_all


def _rivals(blend: BlendScorer, query: Blended, request: Request, nearness: Floats) -> Rows:
    nearness[request.seen] = -np.inf
    nearest = np.argpartition(-nearness, min(RIVALS, len(nearness) - 1))[:RIVALS]
    suggested = blend.suggest(query, RIVALS + len(np.unique(request.seen)))
    seen = np.isin(suggested, request.seen)
    return np.unique(np.concatenate([nearest, suggested[~seen][: 3 * RIVALS], request.seen[-RIVALS:]]))


def _wishes(holdout: Holdout, most: int) -> dict[int, list[int]]:
    """For each request, the held-out events that it hopes for.

    Returns are few, so a user who comes back may hope for any event of that session, not only its first.
    """
    log, events = holdout.log, holdout.tuning
    if not log.timed:
        return {event: [event] for event in events[:most].tolist()}
    opens = gaps_of(log) >= RETURNING
    openers = np.flatnonzero(opens)[np.cumsum(opens)[events] - 1]
    wishes = defaultdict(list, {event: [event] for event in events[~opens[events]][: most // 2].tolist()})
    returned = holdout.held[openers] & (openers > log.starts[log.users[events]])
    left = most - len(wishes)
    for opener, event in zip(openers[returned].tolist(), events[returned].tolist(), strict=True):
        if left and len(wishes[opener]) < TARGETS_A_RETURN:
            wishes[opener].append(event)
            left -= 1
    return wishes
