"""Every log here is synthetic."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from transrec.core.errors import InvalidInput, TrainingFailed
from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec.synthetic import generate_shop
from transrec_trainer.algorithm import Algorithm, Training
from transrec_trainer.evaluation.comparison import compare, rating_errors
from transrec_trainer.evaluation.protocols import PROTOCOLS, make_trial
from transrec_trainer.evaluation.quality import difference, quality
from transrec_trainer.registry import create

LOG = generate_shop(users=150, items=300, events=6000).interactions()
UNTIMED = replace(LOG, times=np.full(len(LOG), np.nan))
TRIALS = [(LOG, protocol) for protocol in PROTOCOLS] + [(UNTIMED, "leave-one-out"), (UNTIMED, "paper")]


@dataclass(frozen=True)
class Fixed(Scorer):
    scores: np.ndarray
    n_items = LOG.n_items

    def encode(self, profile):
        return None

    def score(self, query, rows):
        return self.scores[rows].astype(np.float32)


class Counting(Algorithm):
    """Ranks by count, and remembers what it was given."""

    name = "counting"
    logs: ClassVar[list] = []

    def fit(self, log, training):
        self.logs.append(log)
        return Fixed(np.bincount(log.items, minlength=log.n_items))


class Failing(Algorithm):
    name = "failing"

    def fit(self, log, training):
        raise TrainingFailed("too large")


@pytest.mark.parametrize(("log", "protocol"), TRIALS)
def test_nothing_fitted_reads_a_held_out_event(log, protocol):
    trial = make_trial(log, protocol)
    compare([Counting()], trial, Training())
    asked = trial.holdout.log.arrivals[trial.requests]
    assert len(asked) > 20
    assert not np.isin(asked, Counting.logs[-1].arrivals).any()


@pytest.mark.parametrize(("log", "protocol"), TRIALS)
def test_a_request_is_not_told_its_own_event_or_a_later_one(log, protocol):
    trial, lengths = make_trial(log, protocol), []

    class Watching(Fixed):
        def encode(self, profile):
            lengths.append(len(profile.history))

    events, log = trial.rank(Watching(np.zeros(log.n_items))).events, trial.holdout.log
    assert lengths == (events - log.starts[log.users[events]]).tolist()


@pytest.mark.parametrize(("log", "protocol"), TRIALS)
def test_a_scorer_that_ties_everything_scores_nothing(log, protocol):
    trial = make_trial(log, protocol)
    ranking = trial.rank(Fixed(np.zeros(log.n_items)))
    assert len(ranking.ranks) > 20
    assert quality(ranking, trial.holdout).hr == 0
    assert protocol != "paper" or set(ranking.ranks) == {101}


def test_time_trains_only_on_the_past():
    trial = make_trial(LOG)
    assert trial.protocol == "time"
    assert trial.holdout.train.times.max() <= trial.holdout.log.times[trial.requests].min()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(0, 3)), min_size=1), st.booleans())
def test_leave_one_out_hides_one_liked_item_a_user_wholly(events, timed):
    users, items, interest = np.array(events).T
    times = np.arange(len(events)) if timed else None
    log = Interactions.of(IdMap("abcd"), IdMap("vwxyz"), users, items, interest=interest, times=times)
    trial = make_trial(log, "leave-one-out")
    log, train = trial.holdout.log, trial.holdout.train
    assert len(set(log.users[trial.requests])) == len(trial.requests)
    assert len(trial.rank(Fixed(np.zeros(5))).ranks) == len(trial.requests)
    for event in trial.requests:
        history = train.history(log.users[event])
        assert len(history) and log.interest[event] and log.items[event] not in history.items
        assert not timed or history.times.max() < log.times[event]


def test_paper_keeps_users_with_twenty_items_and_samples_a_hundred_that_they_lack():
    trial = make_trial(LOG, "paper")
    log = trial.holdout.log
    assert set(log.users) == set(np.flatnonzero(LOG.matrix.sum(axis=1) >= 20))
    for request, (target, *rivals) in trial.sampled():
        assert target == request.target
        assert len(set(rivals) - set(log.history(request.user).items)) == 100


def test_the_long_tail_drops_the_items_most_popular_in_training():
    trial = make_trial(LOG)
    tail, top = trial.long_tail(0.01), np.argsort(-np.bincount(trial.holdout.train.items), kind="stable")[:3]
    assert set(LOG.items) - set(tail.holdout.log.items) == set(top)
    assert set(tail.holdout.log.arrivals[tail.requests]) < set(trial.holdout.log.arrivals[trial.requests])


def test_head_and_tail_average_to_the_whole():
    trial = make_trial(LOG)
    counts = np.bincount(trial.holdout.train.items, minlength=LOG.n_items)
    ranking = trial.rank(Fixed(counts), k=50)
    found, order = quality(ranking, trial.holdout), np.argsort(-counts, kind="stable")
    head = order[: np.searchsorted(counts[order].cumsum(), counts.sum() / 2) + 1]
    share = np.isin(trial.holdout.log.items[ranking.events], head).mean()
    assert found.head_hr > found.hr > found.tail_hr
    assert found.hr == pytest.approx(share * found.head_hr + (1 - share) * found.tail_hr)
    assert 50 / 300 <= found.coverage < 0.5


def test_a_paired_difference_finds_a_gap_and_none_between_equals():
    trial = make_trial(LOG)
    counts = np.bincount(trial.holdout.train.items, minlength=LOG.n_items)
    good, bad = trial.rank(Fixed(counts)), trial.rank(Fixed(-counts))
    ahead = difference(good, bad, trial.holdout)
    assert 0 < ahead.low < ahead.mean == pytest.approx(good.mean() - bad.mean())
    assert set(dict(difference(good, good, trial.holdout)).values()) == {0}


def test_rating_errors_are_rmse_and_mae():
    trial = make_trial(LOG)
    misses = trial.holdout.log.ratings[trial.requests] - 3.0
    errors = rating_errors(Fixed(np.full(LOG.n_items, 3.0)), trial)
    assert errors["rmse"].mean == pytest.approx(np.sqrt(np.nanmean(misses**2)))
    assert errors["mae"].mean == pytest.approx(np.nanmean(np.abs(misses)))


def test_a_comparison_is_best_first_and_survives_a_failure():
    found = compare([Failing(), Counting(), create("bpr", {"epochs": 15})], make_trial(LOG, "paper"), Training())
    assert found.failures == {"failing": "too large"}
    best, second = found.results
    assert best.behind_best is None
    assert second.behind_best.mean == pytest.approx(best.ndcg - second.ndcg)
    assert best.intervals["ndcg"].low < best.ndcg < best.intervals["ndcg"].high


@pytest.mark.parametrize(
    ("log", "protocol", "cause"),
    [(UNTIMED, "time", "needs timestamps"), (LOG[:5], "paper", "20 or more"), (LOG, "x", "Choose from")],
)
def test_a_protocol_that_cannot_run_says_why(log, protocol, cause):
    with pytest.raises(InvalidInput, match=cause):
        make_trial(log, protocol)
