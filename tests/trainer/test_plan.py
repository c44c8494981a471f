from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.trainer.logs import chains, log_of, new_releases
from transrec.core.interest import DAY
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.plan import Live, plan_run
from transrec_trainer.popular import Popular

LOG = new_releases(events=3000)
DAYS = st.integers(0, 200)


def plan_after(late):
    """The plan of a run once those events have joined a log on which a model was trained."""
    arrivals = 1 + np.argsort(np.lexsort((LOG.times, late)))
    live = Live(SimpleNamespace(held_after=0), SimpleNamespace(watermark=np.count_nonzero(~late), held_out_ranks=None))
    return plan_run(log_of(LOG.users, LOG.items, times=LOG.times, arrivals=arrivals), Popular(), live, False)


@given(first=DAYS, span=st.integers(1, 150), every=st.integers(1, 3))
def test_however_late_events_arrive_a_run_learns_from_the_past_and_is_tried_on_the_future(first, span, every):
    late = (LOG.times >= first * DAY) & (LOG.times < (first + span) * DAY) & (LOG.arrivals % every == 0)
    plan = plan_after(late)
    log, held = plan.holdout.log, plan.holdout.held
    assert (np.diff(log.times)[np.diff(log.users) == 0] >= 0).all()
    assert np.count_nonzero(log.times[~held] > log.times[held].min()) <= 3
    assert 0.015 < held.mean() < 0.25
    assert not plan.new_to_live or log.arrivals[held].min() > plan.live.model.watermark


def test_new_events_are_held_out_though_old_ones_came_with_them():
    newest = LOG.times > 190 * DAY
    plan = plan_after(newest | (LOG.times < 20 * DAY))
    assert plan.new_to_live
    assert plan.holdout.held.sum() == newest.sum()


def followed_by(log, users, items):
    """The log, and then those events, a second apart."""
    times = np.r_[log.times, log.times.max() + DAY + np.arange(len(users))]
    return log_of(np.r_[log.users, users], np.r_[log.items, items], times=times)


STEADY = chains(users=600, items=300)
BURSTS = {
    "a crawler": (np.full(800, 600), np.arange(800) % 300),
    "a newsletter": (np.arange(600), np.arange(600) % 3),
    "new users": (600 + np.arange(800), np.arange(800) % 300),
    "renewals": (STEADY.users[::12], STEADY.items[::12]),
}


class Warm(Popular):
    def can_start_from(self, parent):
        return True


@pytest.mark.parametrize("burst", BURSTS)
def test_after_a_burst_a_run_is_still_tuned_and_judged_on_ordinary_requests(burst):
    record = SimpleNamespace(held_after=0, warm_starts=0, scratch_events=len(STEADY))
    live = Live(record, SimpleNamespace(watermark=len(STEADY)))
    plan = plan_run(followed_by(STEADY, *BURSTS[burst]), Warm(), live, True)
    assert not plan.new_to_live
    assert np.mean(plan.holdout.log.arrivals[plan.holdout.typical] <= len(STEADY)) > (
        0.5 if burst == "renewals" else 0.85
    )


@pytest.mark.parametrize("burst", ["a crawler", "new users"])
def test_a_first_run_reaches_back_past_a_burst(burst):
    holdout = plan_run(followed_by(STEADY, *BURSTS[burst]), Popular(), None, True).holdout
    assert np.count_nonzero(holdout.log.arrivals[holdout.typical] <= len(STEADY)) > 500


def test_where_new_releases_always_rule_their_requests_all_count():
    holdout = plan_run(new_releases(), Popular(), None, True).holdout
    assert np.bincount(holdout.log.items[holdout.requests]).max() > 0.05 * len(holdout.requests)
    assert len(holdout.typical) == len(holdout.requests)


def test_only_a_warm_start_is_tuned_on_a_few_new_events():
    live = Live(SimpleNamespace(held_after=0, warm_starts=0, scratch_events=2880), SimpleNamespace(watermark=2880))
    warm, scratch = (plan_run(LOG, Warm(), live, may_warm_start) for may_warm_start in (True, False))
    assert warm.warm and warm.holdout.held.sum() == 120
    assert scratch.holdout.held.mean() > 0.1


def test_a_few_heavy_users_keep_all_their_requests():
    random = np.random.default_rng(0)
    holdout = hold_out(log_of(random.integers(10, size=9000), random.integers(900, size=9000), times=np.arange(9000)))
    assert len(holdout.typical) == len(holdout.requests) == 900


def test_a_split_that_is_repeated_reaches_no_further_back_than_the_live_models_did():
    first = hold_out(STEADY)
    log = followed_by(STEADY, 600 + np.arange(3000), np.arange(3000) % 300)
    ranks = np.column_stack([first.log.arrivals[first.testing]] * 2)
    for watermark in (len(STEADY), len(log)):
        live = Live(SimpleNamespace(held_after=0), SimpleNamespace(watermark=watermark, held_out_ranks=ranks))
        holdout = plan_run(log, Popular(), live, False).holdout
        assert holdout.log.times[holdout.held].min() >= first.log.times[first.held].min()
