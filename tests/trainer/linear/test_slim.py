from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from transrec.core.errors import TrainingFailed
from transrec.core.features import feature_matrix
from transrec.core.history import History
from transrec.core.ids import IdMap
from transrec.core.interest import DAY
from transrec.core.trends import Trends
from transrec.serving.model import Model
from transrec_trainer.algorithm import Training
from transrec_trainer.linear.slim import SLIM, slim_weights
from transrec_trainer.linear.sslim import SSLIM

SET = {"l1": 0.1, "l2": 5, "damping": 0, "neighbours": 0, "half_life_days": 0}
CONTEXTS = [{}, {"device": "phone"}, {"device": "desk"}]


def fit(log, kind=SLIM, **settings):
    return kind(**SET | settings).fit(log, Training())


def assert_is_slim_of(weights, matrix):
    assert_allclose(weights.toarray(), slim_weights(csr_array(matrix), 0.1, 5).toarray(), atol=1e-3)


def test_an_endless_half_life_gives_slim(owned, log_of, scores):
    log = log_of(owned, times=np.random.default_rng(0).random(int(owned.sum())) * DAY)
    decayed = fit(log, half_life_days=1e6, training_half_life_days=1e6)
    assert_is_slim_of(decayed.weights, owned)
    assert_allclose(scores(decayed, log.history(0)), scores(fit(log), log.history(0)), atol=1e-3)


def test_training_halves_an_event_for_each_half_life(owned, log_of):
    ages = np.random.default_rng(0).integers(4, size=owned.shape)
    log = log_of(owned, times=-2 * DAY * ages[owned > 0])
    assert_is_slim_of(fit(log, training_half_life_days=2).weights, owned * 0.5**ages)


def test_damping_weighs_a_user_by_their_number_of_items(owned, log_of):
    owned = owned[owned.any(axis=1)]
    weights = 1 / owned.sum(axis=1, keepdims=True)
    weights *= owned.sum() / (weights * owned).sum()
    assert_is_slim_of(fit(log_of(owned), damping=1).weights, np.sqrt(weights) * owned)


def test_decay_is_chosen_where_only_the_last_event_matters(log_of):
    random = np.random.default_rng(0)
    firsts = 2 * np.array([random.choice(20, 4, replace=False) for _ in range(600)])
    items = np.stack([firsts, firsts + 1], axis=2).reshape(600, 8)[:, [0, 2, 4, 6, 7]]
    when = np.zeros((600, 40))
    np.put_along_axis(when, items, np.array([1, 2, 3, 4, 4.001]) * DAY, axis=1)
    assert 0 < SLIM().fit(log_of(when, times=when[when > 0]), Training()).half_life_days <= 10


def test_context_models_with_a_global_share_of_one_equal_slim_on_their_rows(owned, log_of):
    contexts = np.random.default_rng(0).integers(3, size=owned.shape)
    scorer = fit(log_of(owned, contexts=contexts[owned > 0], context_sets=CONTEXTS), context="device", global_share=1)
    assert_is_slim_of(scorer.weights[:30], np.vstack([owned * (contexts == context) for context in range(3)]))
    assert scorer.weights[30:].nnz == 0


def test_the_context_picks_the_model_and_an_unknown_one_gets_the_global(log_of, scores):
    log = log_of([[1, 1, 0]] * 20 + [[1, 0, 1]] * 20, contexts=np.repeat([1, 2], 40), context_sets=CONTEXTS)
    scorer = fit(log, context="device")
    phone, desk, other = (scores(scorer, [0], context={"device": device}) for device in ("phone", "desk", "tv"))
    assert phone[1] > 1.5 * phone[2]
    assert desk[2] > 1.5 * desk[1]
    assert_allclose(other, scorer.weights[[0]].toarray()[0])


def test_a_context_key_that_no_event_has_is_named(owned, log_of):
    with pytest.raises(TrainingFailed, match="'devise'"):
        fit(log_of(owned), context="devise")


def test_a_parent_is_carried_over_by_item_id(owned, log_of):
    log = log_of(owned)
    scorer = fit(log)
    parent = Model("slim", scorer, None, log.item_ids, IdMap([]), Trends.empty(30), watermark=0)
    later = replace(log, item_ids=IdMap(["new", *log.item_ids.ids[:0:-1]]))
    start = SLIM(**SET).start_from(later, Training(parent=parent)).weights.toarray()
    assert_allclose(start[1:, 1:], scorer.weights.toarray()[:0:-1, :0:-1])
    assert not start[0].any()
    assert SLIM(**SET).can_start_from(parent)
    assert not SLIM(context="device").can_start_from(parent)


@pytest.mark.parametrize("weight", [0, 4])
def test_sslim_is_slim_on_the_log_above_the_attributes(owned, log_of, weight):
    attributes = [{"brand": f"b{item % 4}", "size": item % 3} for item in range(30)]
    scorer = fit(log_of(owned, item_attributes=attributes), SSLIM, attribute_weight=weight)
    assert_is_slim_of(scorer.weights, np.vstack([owned, weight**0.5 * feature_matrix(attributes).T.toarray()]))


def test_sslim_scores_an_item_without_events_by_its_attributes(owned, log_of, scores):
    attributes = [{"series": "x"}, *[{}] * 29, {"series": "x"}]
    scorer = SSLIM().fit(log_of(np.pad(owned, ((0, 0), (0, 1))), item_attributes=attributes), Training())
    assert scores(scorer, History.of([0]))[30] > 0
    assert scores(scorer, History.of([1]))[30] == 0
