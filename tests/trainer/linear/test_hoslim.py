import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet

from transrec_trainer.algorithm import Training
from transrec_trainer.linear import hoslim
from transrec_trainer.linear.hoslim import HOSLIM, frequent_pairs
from transrec_trainer.linear.slim import slim_weights

PAPER = {"damping": 0, "neighbours": 0}


def test_a_support_that_no_pair_reaches_gives_slim(owned, log_of):
    scorer = HOSLIM(**PAPER, l1=0.5, l2=2, support=len(owned) + 1).fit(log_of(owned), Training())
    assert_allclose(scorer.weights.toarray(), slim_weights(csr_array(owned), 0.5, 2).toarray(), atol=1e-3)


def test_a_pair_predicts_what_neither_member_does(log_of, scores):
    log = log_of([[1, 1, 1], [1, 0, 0], [0, 1, 0]] * 20)
    scorer = HOSLIM(**PAPER, l1=0.01, l2=0.01, support=20).fit(log, Training())
    a, b, both = (scores(scorer, history)[2] for history in ([0], [1], [0, 1]))
    assert both - a - b == pytest.approx(0.998, abs=1e-3)
    assert max(a, b) < 0.001


def test_scores_equal_an_elastic_net_on_items_and_pairs(owned, log_of, scores):
    scorer = HOSLIM(**PAPER, l1=0.5, l2=2, support=15).fit(log_of(owned), Training())
    itemsets = [[item] for item in range(30)] + np.argwhere(np.triu(owned.T @ owned, 1) >= 15).tolist()
    assert scorer.weights.shape[0] == len(itemsets) > 35
    served = np.array([scores(scorer, np.flatnonzero(row)) for row in owned])
    for item in range(30):
        features = np.column_stack([owned[:, members].all(axis=1) * (item not in members) for members in itemsets])
        net = ElasticNet(2.5 / len(owned), l1_ratio=0.2, positive=True, fit_intercept=False, tol=1e-10)
        assert_allclose(served[:, item], net.fit(features, owned[:, item]).predict(features), atol=3e-3)


def test_the_rarest_pairs_give_way(owned, monkeypatch):
    every = np.sort(frequent_pairs(csr_array(owned), 1).data)[::-1]
    monkeypatch.setattr(hoslim, "PAIRS_PER_EVENT", 0)
    monkeypatch.setattr(hoslim, "SPARE_PAIRS", every[:7].sum())
    assert sorted(frequent_pairs(csr_array(owned), 1).data) == sorted(every[:7])
