import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from transrec.core.metrics import bootstrap, gains, head_items, rank_of


def test_ranks_one_four_and_a_miss():
    figures = {name: values.mean() for name, values in gains(np.array([1, 4, 11]), 10).items()}
    assert figures == pytest.approx({"hr": 2 / 3, "arhr": 5 / 12, "ndcg": (1 + 1 / np.log2(5)) / 3})


@pytest.mark.parametrize(("scores", "rank"), [([3, 1, 2], 1), ([2, 2, 1], 2), ([0, 0, 0], 3), ([np.nan, 1, 2], 3)])
def test_ties_and_nans_count_against_the_target(scores, rank):
    assert rank_of(np.array(scores), 0) == rank


@given(st.lists(st.integers(1, 100), min_size=1, max_size=30))
def test_the_head_is_the_fewest_items_that_cover_half(counts):
    counts = np.array(counts)
    head = counts[head_items(counts)]
    assert head.sum() >= counts.sum() / 2 > head.sum() - head.min()
    assert sorted(head) == sorted(counts)[-len(head) :]


def test_an_interval_is_as_wide_as_theory_says():
    values = np.random.default_rng(0).normal(size=400)
    found = bootstrap(values, np.arange(400))
    assert found.mean == values.mean()
    assert found.high - found.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_repeating_a_users_requests_does_not_narrow_the_interval():
    values, users = np.random.default_rng(0).random(50), np.arange(50)
    repeated = bootstrap(values.repeat(30), users.repeat(30))
    assert repeated.model_dump() == pytest.approx(bootstrap(values, users).model_dump())
