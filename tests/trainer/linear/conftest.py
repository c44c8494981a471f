import numpy as np
import pytest

from transrec.core.history import History
from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.core.profile import Profile
from transrec.core.trends import Trends


@pytest.fixture
def owned():
    """Synthetic and binary, 150 users by 30 items: three tastes, with both common and rare items."""
    random = np.random.default_rng(0)
    tastes = random.random((3, 30)) ** 2 * np.linspace(0.9, 0.15, 30)
    return (random.random((150, 30)) < tastes[random.integers(3, size=150)] + 0.02).astype(float)


@pytest.fixture
def log_of():
    """The log with one event for each entry of a dense matrix that is not 0."""

    def log_of(matrix, **columns):
        user_ids, item_ids = (IdMap([str(row) for row in range(count)]) for count in np.shape(matrix))
        return Interactions.of(user_ids, item_ids, *np.nonzero(matrix), **columns)

    return log_of


@pytest.fixture
def scores():
    """Every item's score for a history, or a list of items, where nothing is more popular than anything else."""

    def scores(scorer, history, **request):
        history = history if isinstance(history, History) else History.of(history)
        query = scorer.encode(Profile(history, Trends.empty(scorer.n_items), **request))
        return scorer.score(query, np.arange(scorer.n_items, dtype=np.int32))

    return scores
