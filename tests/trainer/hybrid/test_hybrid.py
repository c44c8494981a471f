from dataclasses import replace

import numpy as np
import pytest

from tests.trainer.logs import chains, funnel, log_of, new_releases
from transrec.core.history import History
from transrec.core.ids import IdMap
from transrec.core.interest import DAY, Interest
from transrec.core.profile import Profile
from transrec.serving.model import Model
from transrec.serving.scorers.popularity import PopularityScorer
from transrec.synthetic import generate_shop
from transrec_trainer.algorithm import Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.evaluation.quality import difference
from transrec_trainer.evaluation.replay import rank, replay
from transrec_trainer.hybrid.algorithm import Hybrid

QUICK = Hybrid(width=16, hidden=16, negatives=32, learning_rate=0.02, epochs=10)


def rehearsed(log):
    holdout = hold_out(log)
    return QUICK.rehearse(holdout, Training()).scorer, holdout


@pytest.fixture(scope="module")
def in_shop():
    return rehearsed(generate_shop().interactions())


class Bestsellers(PopularityScorer):
    """The 14 days up to the user's request, counted exactly."""

    def encode(self, profile):
        log, now = self.weights, profile.trends.clock
        return np.bincount(log.items[(log.times <= now) & (log.times > now - 14 * DAY)], minlength=log.n_items)

    def score(self, query, rows):
        return query[rows] + np.linspace(0, 0.5, len(rows))


@pytest.mark.parametrize("log", [new_releases(), chains()], ids=["new releases", "chains"])
def test_it_loses_to_none_of_its_parts_nor_to_the_bestsellers(log):
    blend, holdout = rehearsed(log)
    ours = rank(blend, holdout, holdout.testing)
    for name, rival in (blend.components() | {"bestsellers": Bestsellers(log, log.n_items)}).items():
        assert difference(ours, rank(rival, holdout, holdout.testing), holdout).high >= 0, name


def test_a_mailing_does_not_undo_what_a_parent_learned_from_ordinary_visits():
    log = chains(users=800)
    blend, ordinary = rehearsed(log)
    parent = Model("hybrid", blend, None, log.item_ids, IdMap([]), ordinary.trends, len(log))
    readers = np.arange(250)
    times = np.r_[log.times, 31 * DAY + readers]
    mailed = log_of(np.r_[log.users, readers], np.r_[log.items, readers % 15], times=times)
    child = Hybrid().rehearse(hold_out(mailed, newer_than=len(log)), Training(parent=parent)).scorer
    reweighed, before = (
        rank(it, ordinary, ordinary.testing).mean() for it in (replace(blend, weights=child.weights), blend)
    )
    assert reweighed > 0.95 * before


def test_types_help_to_predict_purchases():
    log = funnel()
    typed, holdout = rehearsed(log)
    erased, _ = rehearsed(replace(log, interest=np.full_like(log.interest, Interest.STRONG)))
    purchases = holdout.testing[holdout.log.interest[holdout.testing] == Interest.STRONG]
    # Both rank the same requests among the same items, though the second is blind to types in histories too.
    blind = replace(holdout, log=replace(holdout.log, interest=np.full_like(log.interest, Interest.STRONG)))
    without = rank(erased, blind, purchases)
    assert difference(rank(typed, holdout, without.events), without, holdout).low > 0


def test_parts_add_up_and_translation_falls_linearly_with_distance(in_shop):
    blend, holdout = in_shop
    rows = np.arange(blend.n_items, dtype=np.int32)
    for request in replay(holdout, holdout.testing[:3]):
        query = blend.encode(request.profile)
        parts = [blend.parts(query, row) for row in rows]
        np.testing.assert_allclose([sum(one.values()) for one in parts], blend.score(query, rows), atol=1e-4)
        np.testing.assert_allclose([one["popularity"] for one in parts], blend.popularity(query, rows), atol=1e-4)
        distances = [blend.translation(query, row).distance for row in rows]
        assert np.corrcoef(distances, [one["translation"] for one in parts])[0, 1] == pytest.approx(-1, abs=1e-5)


def test_links_total_what_a_dense_product_would(in_shop):
    links = in_shop[0].links
    history = History.of([3, 7, 3, 11, 20], at=0.0)
    history.interest[3:] = Interest.WEAK, Interest.NONE
    _, items, totals, _ = links.follow(history)
    expected = np.zeros((len(links.starts) - 1, len(links.decays)))
    for lag, (item, say) in enumerate([(20, 0), (11, 0.2), (3, 1), (7, 1)]):
        own = slice(links.starts[item], links.starts[item + 1])
        expected[links.targets[own]] += say * links.decays**lag * links.values[own]
    np.testing.assert_allclose(totals[1:, 3:], expected[items[1:]], rtol=1e-5)
    assert set(np.flatnonzero(expected.any(axis=1))) <= set(items)


def test_it_learns_that_people_buy_their_staples_again():
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(200), 25)
    staples = random.integers(300, size=(200, 3))[users, random.integers(3, size=len(users))]
    items = np.where(random.random(len(users)) < 0.6, staples, random.integers(300, size=len(users)))
    blend, holdout = rehearsed(log_of(users, items, times=random.uniform(0, 100 * DAY, len(users))))
    history = History.of([1, 2, 1, 3, 1, 4, 1], at=0.0)
    query = blend.encode(Profile(history, holdout.trends, away=6))
    assert blend.score(query, np.arange(300, dtype=np.int32)).argmax() == 1


def test_a_time_budget_samples_whole_users():
    log = chains()
    sampled = Hybrid(minutes=0.002)._sampled(log)
    assert 1100 <= len(sampled) <= 1300
    assert set(np.diff(sampled.starts)) == {0, 12}


def test_a_sample_has_an_order_if_its_log_has():
    log = chains()
    log = replace(log, times=np.where(log.users < 144, np.nan, log.times))
    samples = [Hybrid(minutes=0.0005, seed=seed)._sampled(log) for seed in range(10)]
    assert any(np.isnan(sample.times).mean() > 0.5 for sample in samples)
    assert all(sample.timed for sample in samples)


def test_it_suggests_the_items_that_its_own_weighing_of_the_trends_favours(in_shop):
    blend, holdout = in_shop
    weights = np.zeros_like(blend.weights)
    weights[..., :4] = 1, 0, -1, 0  # once popular, and no longer
    faded = replace(blend, weights=weights)
    query = faded.encode(Profile(History.of([]), holdout.trends))
    scores = faded.score(query, np.arange(blend.n_items, dtype=np.int32))
    best = np.argsort(-scores)[:5]
    assert not set(best) <= set(holdout.trends.leaders[:5])
    assert set(best) <= set(faded.suggest(query, 10))
