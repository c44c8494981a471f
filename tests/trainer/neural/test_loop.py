"""The shared loop, and the rules for new users, on synthetic users who each keep to one of four shelves."""

from functools import cache

import numpy as np
import pytest

from transrec.core.errors import TrainingFailed
from transrec.core.history import History
from transrec.core.ids import UNKNOWN, IdMap
from transrec.core.interactions import Interactions
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec_trainer.algorithm import Progress, Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.neural.development import Development
from transrec_trainer.registry import create

KEYED = ["bpr", "cml", "transrec-paper", "gmf", "mlp", "neumf"]
ITEMS = np.arange(60, dtype=np.int32)
IDLE_USER = 160


def log_of(owned):
    ids = [IdMap([str(row) for row in range(count)]) for count in owned.shape]
    return Interactions.of(*ids, *owned.nonzero())


@cache
def shelves():
    owned = (np.arange(161)[:, None] % 4 == ITEMS % 4) & (np.random.default_rng(0).random((161, 60)) < 0.6)
    owned[IDLE_USER] = False
    return log_of(owned)


@cache
def fitted(name, **settings):
    return create(name, {"dim": 16, "epochs": 12} | settings).fit(shelves(), Training())


def scores(scorer, items, row=UNKNOWN):
    return scorer.score(scorer.encode(Profile(History.of(items), Trends.empty(60), row=row)), ITEMS)


class Curve(Progress):
    def __init__(self):
        self.points = []

    def report(self, stage, done, **figures):
        self.points.append({"done": done} | figures)


@pytest.mark.parametrize(
    ("name", "settings"),
    [*((name, {}) for name in [*KEYED, "fism"]), ("fism", {"loss": "auc"}), ("transrec-paper", {"own_relation": True})],
)
def test_known_and_new_users_are_shown_their_own_shelf(name, settings):
    scorer = fitted(name, **settings)
    for shelf in range(4):
        history = shelves().history(shelf).items
        for found in (scores(scorer, history, shelf), scores(scorer, history[:3])):
            assert found.dtype == np.float32
            assert np.mean(np.argsort(-found)[:10] % 4 == shelf) >= 0.8


@pytest.mark.parametrize("name", KEYED)
def test_a_user_who_had_no_events_in_training_is_a_new_user(name):
    assert np.array_equal(scores(fitted(name), [1, 5], IDLE_USER), scores(fitted(name), [1, 5]))


@pytest.mark.parametrize("name", [*KEYED, "fism"])
@pytest.mark.parametrize("history", [[], ITEMS], ids=["nothing", "everything"])
def test_extreme_histories_get_finite_scores(name, history):
    assert np.isfinite(scores(fitted(name), history)).all()


@pytest.mark.parametrize("name", ["neumf", "fism"])
def test_the_seed_alone_decides_the_model(name):
    first, again, other = (
        scores(create(name, {"epochs": 2, "seed": seed}).fit(shelves(), Training()), [1, 5], 1) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", ["cml", "transrec-paper"])
def test_metric_models_end_in_the_unit_ball(name):
    assert np.linalg.norm(np.vstack([fitted(name).users, fitted(name).items]), axis=1).max() <= 1 + 1e-6


def test_training_stops_early_keeps_the_best_weights_and_finishes_with_that_many_epochs(monkeypatch):
    figures, weights = iter([0.1, 0.5, 0.4, 0.3, 0.2, 0.9]), []

    def scripted(self, net):
        weights.append(net.items.detach().numpy().copy())
        return next(figures)

    monkeypatch.setattr(Development, "ndcg", scripted)
    curve = Curve()
    algorithm = create("bpr", {"check_every": 1, "patience": 3})
    rehearsal = algorithm.rehearse(hold_out(shelves()), Training(progress=curve))
    assert [point["ndcg"] for point in curve.points] == [0.1, 0.5, 0.4, 0.3, 0.2]
    assert curve.points[-1]["done"] == 1
    assert np.array_equal(rehearsal.scorer.items, weights[1])
    rehearsal.finish()
    assert [point["done"] for point in curve.points[5:]] == [0.5, 1]


def test_a_crawler_who_owns_everything_is_left_out():
    scorer = create("bpr", {"epochs": 1}).fit(log_of(np.array([[1, 1, 1], [1, 0, 0]], bool)), Training())
    assert scorer.trained.tolist() == [False, True]


def test_a_log_with_nothing_to_contrast_fails_with_the_reason():
    with pytest.raises(TrainingFailed, match="not in all of them"):
        create("bpr").fit(log_of(np.ones((3, 2), bool)), Training())
