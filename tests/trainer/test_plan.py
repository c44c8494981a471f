from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.trainer.logs import log_of, new_releases
from transrec.core.interest import DAY
from transrec_trainer.plan import Live, plan_run
from transrec_trainer.popular import Popular

LOG = new_releases(events=3000)
DAYS = st.integers(0, 200)


def plan_after(late):
    """The plan of a run once those events have joined a log on which a model was trained."""
    arrivals = 1 + np.argsort(np.lexsort((LOG.times, late)))
    live = Live(SimpleNamespace(held_after=0), SimpleNamespace(watermark=np.count_nonzero(~late)))
    return plan_run(log_of(LOG.users, LOG.items, times=LOG.times, arrivals=arrivals), Popular(), live, False)


@given(first=DAYS, span=st.integers(1, 150), every=st.integers(1, 3))
def test_however_late_events_arrive_a_run_learns_from_the_past_and_is_tried_on_the_future(first, span, every):
    late = (LOG.times >= first * DAY) & (LOG.times < (first + span) * DAY) & (LOG.arrivals % every == 0)
    plan = plan_after(late)
    log, held = plan.holdout.log, plan.holdout.held
    assert (np.diff(log.times)[np.diff(log.users) == 0] >= 0).all()
    assert np.count_nonzero(log.times[~held] > log.times[held].min()) <= 3
    assert 0.015 < held.mean() <= 0.2
    assert not plan.new_to_live or log.arrivals[held].min() > plan.live.model.watermark


def test_new_events_are_held_out_though_old_ones_came_with_them():
    newest = LOG.times > 190 * DAY
    plan = plan_after(newest | (LOG.times < 20 * DAY))
    assert plan.new_to_live
    assert plan.holdout.held.sum() == newest.sum()
