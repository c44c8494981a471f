"""Simulated experiments. Users differ widely and spend with a long tail, as real ones do."""

import numpy as np
import pytest

from transrec.core.experiments import Arm, Experiment, Totals
from transrec.core.lift import report

TRIALS = 1500


def arms(*weights):
    return [Arm(name=f"arm{place}", weight=weight) for place, weight in enumerate(weights)]


def simulate(random, users=2000, lift=0.0):
    converted = random.random(users) < 0.1 * (1 + lift)
    events = converted * random.geometric(0.3, users)
    value = events * random.lognormal(3, 0.7, users)
    return Totals(users, 5 * users, int(converted.sum()), int(events.sum()), value.sum(), np.square(value).sum())


def differs(interval):
    return not interval.low <= 0 <= interval.high


@pytest.mark.parametrize("count", [2, 4])
def test_identical_arms_look_different_one_time_in_twenty(count):
    random, design = np.random.default_rng(0), arms(*[1] * count)
    reports = [report(design, [simulate(random, 1000) for _ in design], "purchase", "all") for _ in range(TRIALS)]
    for figure in ("rate_lift", "value_lift"):
        alarms = np.mean([any(differs(getattr(arm, figure)) for arm in one.arms[1:]) for one in reports])
        assert 0.03 < alarms < 0.07


def test_a_planted_lift_is_found_and_its_interval_covers_it():
    random = np.random.default_rng(1)
    trials = [[simulate(random, 5000), simulate(random, 5000, lift=0.3)] for _ in range(400)]
    treated = [report(arms(1, 1), totals, "purchase", "all").arms[1] for totals in trials]
    assert np.mean([arm.rate_lift.low > 0 for arm in treated]) > 0.95
    for figure in ("rate_lift", "value_lift"):
        intervals = [getattr(arm, figure) for arm in treated]
        assert 0.92 < np.mean([interval.low < 0.3 < interval.high for interval in intervals]) < 0.98


@pytest.mark.parametrize(("users", "warned"), [((9000, 1040), False), ((9000, 850), True), ((3, 0), False)])
def test_a_split_that_is_off_is_flagged(users, warned):
    warnings = report(arms(9, 1), [Totals(count) for count in users], "purchase", "all").warnings
    assert any("split is off" in warning for warning in warnings) == warned


def test_a_few_conversions_give_no_lift():
    found = report(arms(1, 1), [Totals(100, 100, 2, 2, 9, 50), Totals(100, 100, 12, 12, 90, 900)], "purchase", "all")
    assert (found.arms[1].rate, found.arms[1].value, found.arms[1].rate_lift) == (0.12, 0.9, None)
    assert "needs 10 users" in found.warnings[0]


def test_the_split_follows_the_weights_and_is_new_for_each_experiment():
    def places(name):
        facts = {"id": 1, "started_at": 0, "stopped_at": None, "model_ids": [None, None], "watermark": 0}
        experiment = Experiment(name=name, arms=arms(3, 1), **facts)
        return np.array([experiment.arm_of(str(user)) for user in range(10_000)])

    first, second = places("first"), places("second")
    assert first.mean() == pytest.approx(0.25, abs=0.015)
    assert (first & second).mean() == pytest.approx(0.25**2, abs=0.01)
    assert np.flatnonzero(first)[:5].tolist() == [
        0,
        5,
        7,
        9,
        14,
    ]  # a release that moved users would spoil running tests
