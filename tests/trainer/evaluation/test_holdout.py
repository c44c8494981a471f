from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.trainer.logs import chains, log_of, new_releases
from transrec.core.interest import DAY, HOUR
from transrec.core.trends import Trends
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.evaluation.replay import rank, replay
from transrec_trainer.evaluation.ties import ties_are_arbitrary
from transrec_trainer.popular import Popular


def test_the_newest_tenth_is_held_and_nothing_that_a_parent_saw():
    log = new_releases()
    holdout = hold_out(log)
    assert holdout.held.sum() == len(log) // 10
    assert holdout.train.times.max() <= holdout.log.times[holdout.held].min()
    assert sorted([*holdout.tuning, *holdout.testing]) == sorted(holdout.requests)
    after_parent = hold_out(log, newer_than=len(log) - 100)
    assert sorted(after_parent.log.arrivals[after_parent.held]) == list(range(len(log) - 99, len(log) + 1))


def test_a_few_clocks_that_run_ahead_do_not_keep_new_events_from_being_held():
    log = new_releases()
    ahead, watermark = log.arrivals == len(log) - 200, len(log) - 100
    times = np.where(ahead, log.times[log.arrivals == watermark] + 20 * HOUR, log.times)
    holdout = hold_out(log_of(log.users, log.items, times=times, arrivals=log.arrivals), newer_than=watermark)
    assert holdout.held.sum() >= 98


def test_without_times_every_mention_of_a_held_item_is_held():
    random = np.random.default_rng(0)
    holdout = hold_out(log_of(np.repeat(np.arange(50), 20), random.integers(8, size=1000)))
    log = holdout.log
    assert holdout.held.any()
    assert not holdout.train.matrix[log.users[holdout.held], log.items[holdout.held]].any()


def test_a_replay_knows_the_past_and_not_the_future():
    holdout = hold_out(new_releases())
    log = holdout.log
    for request in replay(holdout, holdout.testing[:50]):
        now = log.times[request.event]
        assert request.profile.trends.counts[:, 0].sum() == (log.times < now).sum()
        assert len(request.profile.history) == ((log.users == request.user) & (log.times < now)).sum()


def test_an_item_that_only_a_held_out_event_names_is_a_miss():
    users, places = np.repeat(np.arange(20), 10), np.tile(np.arange(10), 20)
    holdout = hold_out(log_of(users, places, times=places.astype(float)))
    assert (rank(Popular().rehearse(holdout, Training()).scorer, holdout, holdout.requests).ranks == 10).all()


@pytest.mark.parametrize(("order", "arbitrary"), [("true", False), ("by id", True), ("random", True)])
def test_ties_are_shuffled_only_where_their_order_means_nothing(order, arbitrary):
    log = chains(pause=0)
    keys = {"true": log.arrivals, "by id": log.items, "random": np.random.default_rng(0).random(len(log))}
    assert ties_are_arbitrary(replace(log, items=log.items[np.lexsort((keys[order], log.users))])) == arbitrary


def test_popular_follows_new_releases():
    holdout = hold_out(new_releases())
    trending = Popular().rehearse(holdout, Training()).scorer
    all_time = replace(trending, weights=np.array([1, 0, 0, 0], np.float32))
    assert rank(trending, holdout, holdout.testing).mean() > 3 * rank(all_time, holdout, holdout.testing).mean()


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0, 90 * DAY) | st.just(np.nan), st.integers(0, 3))), st.data())
def test_trends_do_not_depend_on_how_events_are_batched(events, data):
    def after(trends, batch):
        items, times, interest = np.array(batch).reshape(-1, 3).T
        return trends.after(items.astype(int), times, interest.astype(int))

    cut, by_time = data.draw(st.integers(0, len(events))), sorted(events, key=lambda event: np.nan_to_num(event[1]))
    at_once, in_two = after(Trends.empty(6), events), after(after(Trends.empty(6), by_time[:cut]), by_time[cut:])
    np.testing.assert_allclose(in_two.counts, at_once.counts, atol=1e-9)
    assert in_two.clock == at_once.clock


def test_a_live_event_after_an_old_log_leaves_its_trends_standing():
    strong = np.array([3])
    old = Trends.empty(2).after(np.array([0]), np.array([0.0]), strong)
    now = old.after(np.array([1]), np.array([3000 * DAY]), strong)
    np.testing.assert_allclose(now.counts, [np.exp([0, -2 / 30, -2 / 7, -1]), np.ones(4)])
