import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from transrec.core.errors import TrainingFailed
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.linear import ease
from transrec_trainer.linear.ease import EASE


def test_each_column_equals_a_ridge_regression_on_the_other_items(log_of, scores):
    owned = (np.random.default_rng(0).random((100, ease.TILE + 10)) < 0.2).astype(float)
    owned[:, [0, 7, -1]] = 0
    scorer = EASE(l2=10, damping=0).fit(log_of(owned), Training())
    weights = np.array([scores(scorer, [item]) for item in range(owned.shape[1])])
    for item in range(owned.shape[1]):
        others = owned * (np.arange(owned.shape[1]) != item)
        assert_allclose(weights[:, item], Ridge(10, fit_intercept=False).fit(others, owned[:, item]).coef_, atol=1e-5)


def test_a_catalogue_too_large_for_memory_is_refused_before_any_work(owned, log_of, monkeypatch):
    monkeypatch.setattr(ease, "free_bytes", lambda: 5000)
    monkeypatch.delattr(ease, "ease_weights")
    with pytest.raises(TrainingFailed, match=r"30 items.*slim"):
        EASE(l2=10, damping=0).fit(log_of(owned), Training())
    with pytest.raises(TrainingFailed, match=r"30 items.*slim"):
        EASE().rehearse(hold_out(log_of(owned)), Training())


def test_a_penalty_too_small_to_invert_with_is_named(log_of):
    with pytest.raises(TrainingFailed, match="l2"):
        EASE(l2=1e-12).fit(log_of(np.ones((16, 3))), Training())
