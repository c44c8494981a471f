import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from transrec_trainer.neural.development import Development
from transrec_trainer.neural.pairs import Pairs


@st.composite
def ownership(draw):
    """Somebody owns something, and nobody owns everything."""
    owned = draw(arrays(bool, (5, 7)))
    owned[0, 0] = True
    owned[np.arange(5), draw(arrays(int, 5, elements=st.integers(1, 6)))] = False
    return owned


def pairs_of(owned):
    return Pairs(csr_array(owned.astype(np.float32)), "cpu", 0)


@given(ownership())
def test_negatives_are_uniform_over_the_unowned_items(owned):
    drawn = pairs_of(owned).unowned(torch.arange(5), 3000).T.numpy()
    shares = np.array([np.bincount(row, minlength=7) for row in drawn]) / 3000
    assert not shares[owned].any()
    np.testing.assert_allclose(shares, ~owned / (~owned).sum(1, keepdims=True), atol=0.04)


@given(ownership(), st.integers(1, 50), st.booleans())
def test_an_epoch_holds_each_pair_once(owned, count, by_user):
    batches = list(pairs_of(owned).batches(count, 2, by_user))
    users, items = torch.cat([users for users, _ in batches]), torch.cat([items for _, items in batches], 1)
    assert len(batches) <= count
    assert sorted(torch.stack([users, items[0]], 1).tolist()) == np.argwhere(owned).tolist()
    assert not owned[users.numpy(), items[1:].numpy()].any()
    assert not by_user or len(users.unique_consecutive()) == len(users.unique())


@given(ownership())
def test_development_items_are_not_trained_on_and_nobody_loses_their_last(owned):
    development = Development(pairs_of(owned), 3, 0)
    expected = owned.copy()
    expected[development.users.numpy(), development.items[0].numpy()] = False
    assert len(development) == min(3, (owned.sum(1) > 1).sum())
    assert development.rest.nnz == expected.sum() == owned.sum() - len(development)
    assert np.array_equal(development.rest.toarray(), expected)
    assert np.array_equal(expected.any(1), owned.any(1))
