import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from transrec.core.errors import TrainingFailed
from transrec.core.history import History
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec_trainer.algorithm import Training
from transrec_trainer.linear.biased_mf import BiasedMF
from transrec_trainer.linear.kernels import sparse

RANDOM = np.random.default_rng(0)
BIASES = RANDOM.normal(0, 0.4, (300, 1)) + RANDOM.normal(0, 0.4, 80)
TRUTH = (3 + BIASES + RANDOM.normal(0, 0.7, (300, 2)) @ RANDOM.normal(0, 0.7, (2, 80))).clip(1, 5)
KNOWN = RANDOM.random(TRUTH.shape) < 0.5


@pytest.fixture
def log(log_of):
    return log_of(KNOWN, ratings=TRUTH[KNOWN])


@pytest.fixture
def scorer(log):
    return BiasedMF().fit(log, Training())


def rated(items, ratings):
    history = History.of(items)
    history.ratings[:] = ratings
    return history


def test_hidden_ratings_are_recovered_within_the_scale(log, scorer, scores):
    predicted = np.array([scores(scorer, log.history(user)) for user in range(300)])
    assert np.sqrt(np.square(predicted - TRUTH)[~KNOWN].mean()) < 0.4 * TRUTH.std()
    assert 1 <= predicted.min() < predicted.max() <= 5


def test_folding_in_equals_the_user_step_of_training(log, scorer):
    standard = csr_array(KNOWN * (TRUTH - scorer.mean) / scorer.deviation)
    items = np.column_stack([scorer.item_biases, scorer.item_factors[:, 1:]])
    folded = [scorer.encode(Profile(log.history(user), Trends.empty(80))) for user in range(300)]
    assert_allclose(folded, BiasedMF().ridge_steps(sparse(standard), items), atol=1e-5)


def test_a_user_without_ratings_gets_the_mean_plus_the_items_bias(scorer, scores):
    for history in ([], [3, 4]):
        assert_allclose(scores(scorer, history), scorer.mean + scorer.deviation * scorer.item_biases, rtol=1e-6)


def test_only_the_last_rating_of_an_item_counts(scorer, scores):
    assert_allclose(scores(scorer, rated([3, 4, 3, 3], [1, 2, 5, np.nan])), scores(scorer, rated([4, 3], [2, 5])))


def test_the_scale_of_the_ratings_changes_nothing(log, log_of, scorer, scores):
    percent = log_of(KNOWN, ratings=25 * (TRUTH[KNOWN] - 1))
    scaled = scores(BiasedMF().fit(percent, Training()), percent.history(0))
    assert_allclose(1 + scaled / 25, scores(scorer, log.history(0)), atol=1e-2)


def test_equal_ratings_predict_that_rating(owned, log_of, scores):
    assert (scores(BiasedMF().fit(log_of(owned, ratings=owned[owned > 0]), Training()), rated([0], [1])) == 1).all()


def test_a_log_without_ratings_is_refused(owned, log_of):
    with pytest.raises(TrainingFailed, match="rating"):
        BiasedMF().fit(log_of(owned), Training())
