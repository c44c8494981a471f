import time
from typing import Annotated

import numpy as np
import pytest

from transrec.core.errors import InvalidInput
from transrec.serving.scorers.popularity import PopularityScorer
from transrec_trainer import registry
from transrec_trainer.algorithm import Algorithm, Range, Training
from transrec_trainer.evaluation.protocols import make_trial
from transrec_trainer.evaluation.tuning import search_space, tune


class Dial(Algorithm):
    """Best where `weight` is positive, and worst by default."""

    name = "dial"
    weight: Annotated[float, Range(-1, 1)] = -1
    stall: bool = False

    def fit(self, log, training):
        while self.stall and self.weight != -1:
            training.progress.report("stalling", 0)
            time.sleep(0.01)
        return PopularityScorer(np.array([self.weight, 0, 0, 0], np.float32), log.n_items)


@pytest.fixture
def trial(shop, monkeypatch):
    monkeypatch.setitem(registry.ALGORITHMS, "dial", "dial:Dial")
    monkeypatch.setattr(registry, "resolve_name", lambda path: Dial)
    return make_trial(shop.interactions())


def test_the_search_finds_the_planted_setting(trial):
    tuned = tune("dial", {}, trial, Training(), seconds=60, attempts=4)
    assert tuned.attempts == 4
    assert tuned.settings["weight"] > 0
    assert tuned.gain.low > 0
    assert tuned.gain.mean == pytest.approx(tuned.ndcg - tuned.default_ndcg)


def test_a_fit_that_outlasts_the_budget_is_stopped(trial):
    tuned = tune("dial", {"stall": True}, trial, Training(), seconds=0.3)
    assert (tuned.attempts, tuned.settings) == (0, {})


def test_a_setting_that_is_given_is_not_searched(trial):
    with pytest.raises(InvalidInput, match="no settings left"):
        tune("dial", {"weight": 1}, trial, Training(), seconds=1)


@pytest.mark.parametrize("name", registry.ALGORITHMS)
def test_both_ends_of_every_range_are_valid_settings(name):
    for key, distribution in search_space(registry.algorithm_class(name)).items():
        for value in getattr(distribution, "choices", None) or (distribution.low, distribution.high):
            assert getattr(registry.create(name, {key: value}), key) == value
