import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from transrec_trainer.algorithm import Training
from transrec_trainer.linear.glslim import GLSLIM, cosine_clusters
from transrec_trainer.linear.local_models import local_weights
from transrec_trainer.linear.slim import slim_weights

PAPER = {"l1": 0.5, "l2": 2, "damping": 0, "neighbours": 0, "local_penalty": 1, "least_global_share": 0, "clusters": 3}


def models_of(scorer):
    return scorer.weights.toarray().astype(float).reshape(-1, scorer.n_items, scorer.n_items)


def objective(owned, models, clusters, shares):
    local = np.einsum("uj,uji->ui", owned, models[1 + clusters])
    rebuilt = shares[:, None] * (owned @ models[0]) + (1 - shares[:, None]) * local
    return np.square(owned - rebuilt).sum() / 2 + 0.5 * models.sum() + np.square(models).sum()


def test_the_objective_never_rises(owned):
    users, values = (cosine_clusters(csr_array(owned), 3, 0), np.full(len(owned), 0.5)), []
    for fitted in GLSLIM(**PAPER, rounds=6).alternate(csr_array(owned)):
        values.append(objective(owned, models_of(fitted.scorer), *users))
        users = fitted.clusters, fitted.shares
        values.append(objective(owned, models_of(fitted.scorer), *users))
    assert len(values) >= 4
    assert np.diff(values).max() < 1e-4
    assert values[-1] < values[0] - 1


def test_a_global_share_held_at_one_gives_slim(owned, log_of):
    models = models_of(GLSLIM(**PAPER | {"least_global_share": 1}).fit(log_of(owned), Training()))
    assert_allclose(models[0], slim_weights(csr_array(owned), 0.5, 2).toarray(), atol=1e-3)
    assert not models[1:].any()


def test_one_cluster_at_half_share_gives_slim_with_doubled_penalties_twice(owned):
    matrix, users = csr_array(owned), len(owned)
    both = local_weights(matrix, np.zeros(users, int), np.full(users, 0.5), [(0.5, 2)] * 2, tolerance=1e-13)
    slim = slim_weights(matrix, 1, 4, tolerance=1e-13).toarray()
    assert_allclose(both.toarray(), np.vstack([slim, slim]), atol=1e-5)


def test_a_request_gets_the_cluster_and_share_that_rebuild_its_history_best(owned, log_of, scores):
    scorer = GLSLIM(**PAPER).fit(log_of(owned), Training())
    models, shares = models_of(scorer), np.linspace(0, 1, 501)[:, None, None]
    for row in owned[:25]:
        mixes = shares * (row @ models[0]) + (1 - shares) * (row @ models[1:])
        least = np.square(row - mixes).sum(axis=2).min()
        assert_allclose(np.square(row - scores(scorer, np.flatnonzero(row))).sum(), least, atol=1e-4)
