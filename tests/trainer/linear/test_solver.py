import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet

from transrec_trainer.linear import solver
from transrec_trainer.linear.kernels import strongest
from transrec_trainer.linear.slim import slim_weights

TIGHT = 1e-13


def exact(matrix, l1, l2, **options):
    return slim_weights(csr_array(matrix), l1, l2, tolerance=TIGHT, **options).toarray()


@pytest.fixture
def wide():
    """Synthetic, weighted, and with more items than a working set or a thread's chunk holds."""
    random = np.random.default_rng(1)
    return (random.random((120, 600)) < random.random(600) * 0.4) * random.uniform(0.2, 1, (120, 600))


def test_each_column_equals_scikit_learns_elastic_net(owned):
    l1, l2 = 0.5, 2.0
    weights = exact(owned, l1, l2)
    for item in range(owned.shape[1]):
        others = owned * (np.arange(owned.shape[1]) != item)
        net = ElasticNet((l1 + l2) / len(owned), l1_ratio=l1 / (l1 + l2), positive=True, fit_intercept=False, tol=1e-12)
        assert_allclose(weights[:, item], net.fit(others, owned[:, item]).coef_, atol=1e-5)


def test_growing_working_sets_reach_the_optimum(wide):
    weights, gram = exact(wide, 0.01, 300), wide.T @ wide
    slope = gram - gram @ weights - 0.01 - 300 * weights
    np.fill_diagonal(slope, 0)
    assert (weights > 0).sum(axis=0).max() > solver.WORKING_SET
    assert slope.max() < 1e-3
    assert abs(slope[weights > 0]).max() < 1e-3


@pytest.mark.parametrize(("rows", "neighbours"), [(0, 40), (50, 40), (50, None)])
def test_a_gram_table_too_small_for_every_row_keeps_its_size_and_changes_nothing(wide, monkeypatch, rows, neighbours):
    expected = exact(wide, 0.1, 5, neighbours=neighbours)
    monkeypatch.setattr(solver, "TABLE_CELLS", 600 * rows)
    monkeypatch.setattr(solver, "TABLE_CELLS_PER_ENTRY", 0)
    table, _ = solver._gram_table(solver.sparse(csr_array(wide)), solver.sparse(csr_array(wide.T)))
    assert table.shape == (rows, 600)
    assert_allclose(exact(wide, 0.1, 5, neighbours=neighbours), expected, atol=1e-5)


def test_allowing_every_neighbour_equals_slim(owned):
    assert_allclose(exact(owned, 0.5, 2, neighbours=owned.shape[1] - 1), exact(owned, 0.5, 2), atol=1e-5)


def test_without_penalties_the_neighbours_are_the_nearest_by_cosine(owned):
    gram = owned.T @ owned
    cosine = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal())) - np.eye(len(gram))
    used = exact(owned, 0, 1e-6, neighbours=3) > 0
    assert used.sum(axis=0).max() == 3
    assert (cosine >= np.sort(cosine, axis=0)[-3] - 1e-6)[used].all()


def test_only_the_commonest_items_get_more_neighbours(wide):
    used = (exact(wide, 0.01, 300, neighbours=10) > 0).sum(axis=0)[np.argsort(-(wide > 0).sum(axis=0), kind="stable")]
    assert used[0] > 40
    assert used[int(solver.BESTSELLERS * len(used)) :].max() == 10


def test_a_warm_start_changes_only_the_time(owned):
    nonsense = csr_array(np.random.default_rng(0).random((30, 30)))
    assert_allclose(exact(owned, 3, 2, start=nonsense), exact(owned, 3, 2), atol=1e-5)


def test_a_warm_start_is_where_the_descent_begins(owned):
    optimum = exact(owned, 0.5, 2)
    cold, warm = (slim_weights(csr_array(owned), 0.5, 2, start=at, tolerance=1e9) for at in (None, csr_array(optimum)))
    assert abs(warm - optimum).max() < 1e-5 < 1e-3 < abs(cold - optimum).max()


def test_every_user_twice_with_doubled_penalties_changes_nothing(owned):
    assert_allclose(exact(np.vstack([owned, owned]), 1, 4), exact(owned, 0.5, 2), atol=1e-5)


def test_the_number_of_threads_changes_nothing(wide, monkeypatch):
    results = []
    for threads in (1, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(exact(wide, 0.1, 5, neighbours=40))
    assert_array_equal(*results)


def test_a_report_that_raises_stops_the_fit(wide):
    def cancel(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        exact(wide, 0.1, 5, report=cancel)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-2, 6), max_size=60), st.integers(0, 70))
def test_strongest_keeps_the_largest_positive_values_and_the_earlier_of_equals(values, count):
    expected = sorted((place for place, value in enumerate(values) if value > 0), key=lambda place: -values[place])
    found = strongest(np.arange(len(values), dtype=np.uint32), np.array(values, np.float32), count)
    assert sorted(found) == sorted(expected[:count])
