import numpy as np
import pytest
from scipy.sparse import csr_array

from transrec.core.history import History
from transrec.core.interest import DAY, Interest
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.scorers.item_to_item import ItemToItemScorer, owned


def test_popularity_orders_only_the_items_that_the_weights_leave_equal():
    scorer = ItemToItemScorer(csr_array(np.array([[0, 0.01, 0.01, 0, 0]] + [[0] * 5] * 4, np.float32)))
    sold = History.of(np.repeat(np.arange(5), [0, 1, 2, 5000, 9000]))
    query = scorer.encode(Profile(History.of([0]), Trends.empty(5).after(sold.items, sold.times, sold.interest)))
    scores = scorer.score(query, np.arange(5))
    assert np.argsort(-scores).tolist() == [2, 1, 4, 3, 0]
    assert [sum(scorer.parts(query, row).values()) for row in range(5)] == pytest.approx(scores)


def test_an_item_counts_once_by_the_age_of_its_last_event_and_a_dislike_not_at_all():
    history = History.of([9, 7, 8, 7, 6, 5])
    history.times[:] = np.array([np.nan, 0, 2, 4, 6, 50]) * DAY
    history.interest[-1] = Interest.NONE
    assert dict(zip(*owned(history), strict=True)) == {6: 1, 7: 1, 8: 1, 9: 1}
    assert dict(zip(*owned(history, half_life_days=2), strict=True)) == {6: 1, 7: 0.5, 8: 0.25, 9: 0.125}
    assert len(owned(history[-1:], half_life_days=2)[0]) == 0


@pytest.mark.parametrize("half_life_days", [0, 2])
def test_a_refund_takes_back_a_purchase_until_it_is_made_again(half_life_days):
    history = History.of([3, 4, 3, 3], at=0)
    history.interest[2] = Interest.NONE
    assert owned(history[:3], half_life_days)[0].tolist() == [4]
    assert owned(history, half_life_days)[0].tolist() == [3, 4]
