"""Synthetic scorers whose attention is planted, so that each analysis has a known answer."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread

from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer, Translation
from transrec.serving.scorers.popularity import PopularityScorer
from transrec_trainer.analysis.pictures import draw
from transrec_trainer.analysis.report import analyse
from transrec_trainer.analysis.traits import traits

USERS, ITEMS = (values.ravel() for values in np.indices((20, 30)))
LOG = Interactions.of(
    IdMap([f"u{user}" for user in range(20)]),
    IdMap([f"i{item}" for item in range(30)]),
    USERS,
    ITEMS,
    times=86400.0 * ITEMS,
    ratings=1 + ITEMS % 3,
    user_attributes=[{"team $^$": user % 2, "country": "same"} for user in range(20)],
    item_attributes=[{"genres": [f"g{item % 3}", f"own{item % 15}"], "title": f"t{item}"} for item in range(30)],
)
TRENDS = Trends.empty(30)


class Planted(Scorer):
    """Attention follows the item's genre. The relation follows the genre and the user's team."""

    n_items = 30

    def encode(self, profile):
        return profile.row

    def score(self, query, rows):
        raise NotImplementedError

    def translation(self, query, row):
        attention = 0.1 + 0.7 * np.eye(3)[row % 3]
        relation = np.append(attention, query % 2)
        return Translation(relation, relation, relation, attention)


@pytest.fixture(scope="module")
def analysis():
    return analyse(Planted(), LOG, TRENDS)


def test_attention_is_averaged_by_rating(analysis):
    assert [(group.label, group.events) for group in analysis.by_rating.groups] == [("1", 200), ("2", 200), ("3", 200)]
    np.testing.assert_allclose([group.attention for group in analysis.by_rating.groups], 0.1 + 0.7 * np.eye(3))


def test_time_falls_into_ten_equal_bins(analysis):
    groups = analysis.by_time.groups
    assert [group.events for group in groups] == [60] * 10
    assert [group.label for group in groups[:2]] == ["1970-01-01T00:00:00+00:00", "1970-01-04T00:00:00+00:00"]
    np.testing.assert_allclose([group.attention for group in groups], 1 / 3)


def test_nearest_relations_share_the_planted_attributes_and_chance_is_right(analysis):
    found = {match.label: (match.match, match.chance) for match in analysis.relations.matches}
    assert found == {
        "user team $^$": pytest.approx((1, 9 / 19), abs=0.015),
        "item genres": pytest.approx((1, 9 / 29), abs=0.015),
        "user team $^$ and item genres": pytest.approx((1, 9 / 19 * 9 / 29), abs=0.015),
    }


def test_each_slot_names_its_own_items_and_genre(analysis):
    for number, slot in enumerate(analysis.slots):
        assert {int(item.item_id[1:]) % 3 for item in slot.items} == {number}
        first = slot.attributes[0]
        assert (first.of, first.name, first.value, first.lift) == ("item", "genres", f"g{number}", pytest.approx(2.4))


def test_a_log_with_no_times_ratings_or_attributes_has_only_slots(tmp_path):
    bare = analyse(Planted(), Interactions.of(LOG.user_ids, LOG.item_ids, USERS, ITEMS), TRENDS)
    assert bare.by_rating.groups == bare.by_time.groups == bare.relations.matches == draw(bare, tmp_path) == []
    assert all(slot.items and not slot.attributes for slot in bare.slots)


def test_amounts_fall_into_ranges_and_codes_stay_as_they_are():
    size, price = traits([{"size": row % 2, "price": row + 0.5} for row in range(81)], np.arange(81))
    assert size.values == ["0", "1"]
    assert price.values[:2] == ["0.5 to 10.5", "10.5 to 20.5"]
    assert price.holders.sum(axis=0).tolist() == [10] * 7 + [11]


def test_a_single_user_has_no_partner():
    assert analyse(Planted(), replace(LOG, users=0 * USERS), TRENDS).relations.matches == []


def test_a_scorer_without_attention_has_no_analysis():
    assert analyse(PopularityScorer(np.ones(4, np.float32), 30), LOG, TRENDS) is None


def test_pictures_are_drawn_whatever_the_attributes_are_called(analysis, tmp_path):
    paths = draw(analysis, tmp_path)
    assert [path.stem for path in paths] == ["attention-by-rating", "attention-by-time", "relations"]
    assert all(imread(path).std() > 0.05 for path in paths)


def test_serial_numbers_too_long_for_a_float_to_tell_apart_are_no_trait():
    assert traits([{"serial": 2**62 + item} for item in range(40)], np.arange(40)) == []
