from dataclasses import replace

import numpy as np
import pytest

from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.linear import search
from transrec_trainer.linear.rp3beta import RP3beta
from transrec_trainer.linear.search import Choice


@pytest.fixture
def log(log_of):
    """Synthetic: popularity is all there is to learn, so damping it can only hurt."""
    return log_of(np.random.default_rng(0).random((2000, 60)) < 0.8 / np.arange(1, 61) ** 0.7)


@pytest.fixture
def fits(monkeypatch):
    """The beta and the events of each fit, where the first guess at beta is bad."""
    fits, fit_as_set = [], RP3beta.fit_as_set

    def recorded(self, log, *rest):
        fits.append((self.beta, len(log)))
        return fit_as_set(self, log, *rest)

    monkeypatch.setattr(RP3beta, "choices", lambda self, log: {"beta": Choice(1.2, [[1.5, 2], [0.9, 0]])})
    monkeypatch.setattr(RP3beta, "fit_as_set", recorded)
    return fits


def test_the_search_leaves_a_path_that_does_not_pay_and_follows_one_that_does(log, fits):
    RP3beta(by_candidate=False, neighbours=60).fit(log, Training())
    held_in = len(hold_out(log).train)
    assert fits == [(1.2, held_in), (1.5, held_in), (0.9, held_in), (0, held_in), (0, len(log))]


def test_a_setting_that_the_user_gave_is_kept_and_fitted_once(log, fits):
    RP3beta(by_candidate=False, neighbours=60, beta=2).fit(log, Training())
    assert fits == [(2, len(log))]


def test_a_large_log_is_fitted_once_with_the_guess(log, fits, monkeypatch):
    monkeypatch.setattr(search, "MAX_EVENTS", 100)
    RP3beta(by_candidate=False, neighbours=60).fit(log, Training())
    assert fits == [(1.2, len(log))]


def test_the_search_reads_no_request_that_measures_the_run(log):
    holdout = hold_out(log)
    items = holdout.log.items.copy()
    items[holdout.testing] = 59
    changed = replace(holdout, log=replace(holdout.log, items=items))
    first, second = (RP3beta().rehearse(one, Training()).scorer.weights for one in (holdout, changed))
    assert (first != second).nnz == 0
