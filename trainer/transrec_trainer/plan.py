"""What a run decides before it fits: which events to hold out, and whether to start from the live model."""

from dataclasses import dataclass

import numpy as np

from transrec.core.errors import InvalidInput
from transrec.core.interactions import Interactions
from transrec.core.reports import ModelRecord
from transrec.serving.model import Model
from transrec_trainer.algorithm import Algorithm
from transrec_trainer.evaluation.holdout import (
    HELD_SHARE,
    Holdout,
    after_the_rest,
    held_last,
    hold_out,
    requests_needed,
)
from transrec_trainer.evaluation.ties import shuffle_arbitrary_ties
from transrec_trainer.schedule import MIN_EVENTS

MIN_ITEMS = MIN_USERS = 5
MAX_WARM_STARTS = 10
MAX_WARM_GROWTH = 1.5
ENOUGH_TO_JUDGE = 120


@dataclass(frozen=True)
class Live:
    record: ModelRecord
    model: Model


@dataclass(frozen=True)
class Plan:
    holdout: Holdout
    held_after: int = 0  # only events after this sequence number are held out
    live: Live | None = None  # the model to compare with
    warm: bool = False  # whether to start from it

    @property
    def new_to_live(self) -> bool:
        """Whether the live model has trained on none of the held-out events."""
        return self.live is not None and self.held_after >= self.live.model.watermark


def plan_run(log: Interactions, algorithm: Algorithm, live: Live | None, may_warm_start: bool) -> Plan:
    """The algorithm bears on the split only by whether it can start warm, so that runs can be compared."""
    _require_enough(log)
    if live is None:
        return Plan(hold_out(log))
    watermark = live.model.watermark
    fresh, needed = np.count_nonzero(log.arrivals > watermark), requests_needed(log)
    warm = may_warm_start and _chain_is_short(live.record, log) and algorithm.can_start_from(live.model)
    # A run from scratch has no parent's settings to lean on, so a few hours of events must not choose its own.
    if fresh >= (needed if warm else max(needed, HELD_SHARE / 2 * len(log))):
        holdout = hold_out(log, newer_than=watermark)
        if len(holdout.typical) >= needed and _new_items_wanted(holdout) >= min(needed / 2, ENOUGH_TO_JUDGE):
            return Plan(holdout, watermark, live, warm)
    holdout = _split_as_for(live, log)
    if not needed / 2 <= len(holdout.typical) <= 2 * HELD_SHARE * len(log):
        return Plan(hold_out(log), live=live)
    return Plan(holdout, live.record.held_after, live)


def _require_enough(log: Interactions) -> None:
    liked = log.matrix
    users, items = np.count_nonzero(np.diff(liked.indptr) > 1), np.count_nonzero(np.bincount(liked.indices))
    if len(log) < MIN_EVENTS or users < MIN_USERS or items < MIN_ITEMS:
        raise InvalidInput(
            f"The log is too small to learn from. Training needs at least {MIN_EVENTS} events, {MIN_ITEMS} items, and "
            f"{MIN_USERS} users who each showed interest in two or more items; there are {len(log):,} events, "
            f"{items:,} items and {users:,} such users. Add events with `transrec import` or POST /events."
        )


def _new_items_wanted(holdout: Holdout) -> int:
    """A request for an item that its user already has may be left out as seen, and then judges nothing."""
    log, requests = holdout.log, holdout.typical
    return int((holdout.train.matrix[log.users[requests], log.items[requests]] == 0).sum())


def _chain_is_short(parent: ModelRecord, log: Interactions) -> bool:
    """Warm starts inherit choices made for an older, smaller log, and each goes over the old events once more."""
    return parent.warm_starts < MAX_WARM_STARTS and len(log) <= MAX_WARM_GROWTH * parent.scratch_events


def _split_as_for(live: Live, log: Interactions) -> Holdout:
    """Hold out what was held out from the live model's rehearsal, and any event that has happened since."""
    watermark = live.model.watermark
    then = hold_out(log[log.arrivals <= watermark], newer_than=live.record.held_after)
    if then.held.mean() > HELD_SHARE and then.log.timed and live.model.held_out_ranks is not None:
        # The live model's rehearsal may not have reached back as far, and would then have an unfair lead.
        measured = np.isin(then.log.arrivals, live.model.held_out_ranks[:, 0])
        then = Holdout(then.log, then.held & (then.log.times >= min(then.log.times[measured], default=-np.inf)))
    if len(then.log) == len(log):
        return then
    log = shuffle_arbitrary_ties(log, np.random.default_rng(0))
    held = np.isin(log.arrivals, then.log.arrivals[then.held])
    return held_last(log, after_the_rest(log, held | (log.arrivals > watermark)) if log.timed else held)
