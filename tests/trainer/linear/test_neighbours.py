import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from transrec_trainer.algorithm import Training
from transrec_trainer.linear.itemknn import ItemKNN
from transrec_trainer.linear.rp3beta import rp3beta_weights

PLAIN = {"neighbours": 30, "alpha": 0.5, "normalise_users": False, "normalise_items": False}


@pytest.fixture
def knn(owned, log_of):
    return lambda **settings: ItemKNN(**PLAIN | settings).fit(log_of(owned), Training()).weights.toarray()


def assert_positive_part(weights, similarities, atol=1e-5):
    assert_allclose(weights, similarities.clip(0) * (1 - np.eye(len(weights))), atol=atol)


@pytest.mark.parametrize("similarity", ["cosine", "jaccard"])
def test_similarities_equal_scipys(owned, knn, similarity):
    assert_positive_part(knn(similarity=similarity), 1 - cdist(owned.T, owned.T, similarity))


def test_correlation_equals_numpys(owned, knn):
    assert_positive_part(knn(similarity="correlation"), np.corrcoef(owned.T))


def test_conditional_probability_at_alpha_half_is_the_cosine_once_normalised(knn):
    conditional = knn(similarity="conditional", normalise_items=True)
    assert_allclose(conditional, knn(similarity="cosine", normalise_items=True), atol=1e-6)
    assert_allclose(conditional.sum(axis=1), 1, atol=1e-5)


def test_normalising_users_leaves_the_counts_plain(owned, knn):
    unit, counts = owned / np.sqrt(owned.sum(axis=1, keepdims=True)).clip(1), owned.sum(axis=0)
    expected = owned.T @ unit / (np.outer(counts, counts**0.2) + 3)
    assert_positive_part(knn(similarity="conditional", alpha=0.2, shrink=3, normalise_users=True), expected)


def test_latent_similarity_is_the_dot_product_of_svd_factors(owned, knn):
    _, values, directions = np.linalg.svd(owned)
    expected = directions[:3].T * values[:3] @ directions[:3]
    assert_positive_part(knn(similarity="latent", factors=3), expected, atol=0.05)


@pytest.mark.parametrize("similarity", ["cosine", "latent"])
def test_each_item_keeps_its_largest_similarities(knn, similarity):
    kept, every = (np.sort(knn(similarity=similarity, neighbours=count)) for count in (4, 30))
    assert_allclose(kept[:, -4:], every[:, -4:])
    assert not kept[:, :-4].any()


@pytest.mark.parametrize("similarity", ["conditional", "cosine", "jaccard", "correlation", "latent"])
def test_items_that_everyone_or_no_one_owns_give_finite_weights(owned, log_of, similarity):
    owned[:, 0], owned[:, 1] = 1, 0
    weights = ItemKNN(similarity=similarity).fit(log_of(owned), Training()).weights.toarray()
    assert np.isfinite(weights).all()
    assert weights[:, 1].max() < 1e-9


def test_rp3beta_is_a_damped_walk_on_the_weighted_graph(owned):
    matrix = owned * np.random.default_rng(0).uniform(0.2, 1, owned.shape)
    to_users, to_items = matrix.T / matrix.sum(axis=0)[:, None], matrix / matrix.sum(axis=1, keepdims=True).clip(1e-9)
    expected = to_users**0.8 @ to_items**0.8 / matrix.sum(axis=0) ** 0.4
    assert_positive_part(rp3beta_weights(csr_array(matrix), 0.8, 0.4, 30).toarray(), expected)


@pytest.mark.parametrize("by_candidate", [False, True])
def test_rp3beta_keeps_the_largest_weights_out_of_or_into_each_item(owned, by_candidate):
    every = rp3beta_weights(csr_array(owned), neighbours=30).toarray()
    kept = rp3beta_weights(csr_array(owned), neighbours=4, by_candidate=by_candidate).toarray()
    kept, every = (np.sort(weights.T if by_candidate else weights) for weights in (kept, every))
    assert_allclose(kept[:, -4:], every[:, -4:], atol=1e-6)
    assert not kept[:, :-4].any()
