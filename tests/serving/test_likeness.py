import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transrec.serving.catalogue import Catalogue
from transrec.serving.likeness import Descriptions, Likeness
from transrec.store.items import StoredItem
from transrec.store.sql import sorted_json

ATTRIBUTES = st.fixed_dictionaries(
    {},
    optional={
        "title": st.lists(st.sampled_from(["red", "tall", "kettle", "lamp"]), min_size=2, max_size=3).map(" ".join),
        "tags": st.lists(st.sampled_from("abc"), max_size=2),
        "price": st.integers(0, 5),
    },
)


def with_edits(catalogue, edits):
    rows = sorted({*edits, *range(len(catalogue), max(edits, default=-1))})
    changes = [StoredItem(row, f"i{row}", sorted_json(edits.get(row, {})), False, False, False) for row in rows]
    return catalogue.updated(changes, catalogue.revision + 1)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    first=st.lists(ATTRIBUTES, max_size=12),
    rounds=st.lists(st.dictionaries(st.integers(0, 15), ATTRIBUTES, min_size=1, max_size=4), max_size=3),
    among=st.lists(st.booleans(), min_size=1, max_size=17).map(np.array),
)
def test_likeness_follows_edits_as_if_each_item_were_described_anew(first, rounds, among):
    catalogue = with_edits(Catalogue(), dict(enumerate(first)))
    likeness = Likeness.of(Descriptions.of(catalogue))
    for edits in rounds:
        catalogue = with_edits(catalogue, edits)
        likeness = likeness.amended(catalogue, likeness.edited(catalogue))

    rows = np.arange(len(catalogue), dtype=np.int32)
    features = likeness.whole.lexicon.features([catalogue.attributes.of(row) for row in rows]).toarray()
    exact = features @ features.T
    for row in rows.tolist():
        if features[row].any():
            assert likeness.cosines(row).take(rows, mode="clip") == pytest.approx(exact[row], abs=1e-6)
        else:
            assert likeness.cosines(row) is None

    described, near, alike = likeness.nearest(rows, among, 3)
    assert described.tolist() == np.flatnonzero(features.any(axis=1)).tolist()
    allowed = np.flatnonzero(among[: len(rows)])
    for row, found, cosines in zip(described, near, alike, strict=True):
        assert cosines == pytest.approx([*sorted(exact[row, allowed], reverse=True), 0, 0, 0][:3], abs=1e-6)
        assert set(found[cosines > 0]) <= set(allowed)
        assert exact[row, found[cosines > 0]] == pytest.approx(cosines[cosines > 0], abs=1e-6)


def test_descriptions_do_not_depend_on_the_edits_that_led_to_them():
    items = {row: {"title": f"lamp no{row % 5}", "price": row} for row in range(40)}
    direct = with_edits(Catalogue(), items)
    winding = with_edits(Catalogue(), {row: {"price": 1000 - row, "title": f"no{row % 3} kettle"} for row in range(9)})
    winding = with_edits(winding, items | {45: {}})
    one, other = Descriptions.of(direct), Descriptions.of(winding)
    assert one.digest == other.digest
    assert (one.features != other.features).nnz == 0
