import numpy as np
import pytest

from transrec.core.cutoff import cutoff
from transrec.core.trends import Trends


@pytest.mark.parametrize("distinct", [1, 3, 10**6])
@pytest.mark.parametrize("count", [1, 11, 2000])
def test_the_cutoff_of_many_scores_is_exact(distinct, count):
    scores = np.random.default_rng(0).integers(distinct, size=120_000).astype("f4")
    assert cutoff(scores, count) == np.sort(scores)[-count]


def test_trends_that_cover_new_items_are_as_if_worked_out_anew():
    counts, weights = np.random.default_rng(0).poisson(0.5, (3000, 4)).astype(float), np.float32([[1, 0, -1, 2]])
    narrow = Trends(counts, 0)
    narrow.leaders_by(weights)
    wide = narrow.covering(3500)
    anew = Trends(wide.counts, 0)
    assert len(wide.counts) >= 3500
    assert np.array_equal(wide.levels, anew.levels)
    assert np.array_equal(wide.leaders, anew.leaders)
    assert np.array_equal(wide.leaders_by(weights), anew.leaders_by(weights))
