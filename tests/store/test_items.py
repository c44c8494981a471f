import pytest

from tests.store.test_events import event
from transrec.core.catalogue import Changed, ItemChange
from transrec.core.errors import NotFound


def test_changes_are_followed_by_revision(any_store):
    any_store.events.add([event("u", "a"), event("u", "b")])
    everything, revision = any_store.items.changed(0)
    assert [(item.key, item.item_id, item.eligible) for item in everything] == [(0, "a", True), (1, "b", True)]
    assert any_store.items.changed(revision) == ([], revision)

    changes = [ItemChange(item_id="c"), ItemChange(item_id="b", hidden=True), ItemChange(item_id="a")]
    assert any_store.items.put(changes) == Changed(added=1, updated=1, unchanged=1)
    changed, _ = any_store.items.changed(revision)
    assert [(item.key, item.eligible) for item in changed] == [(1, False), (2, True)]


def test_a_hide_outlasts_new_attributes(any_store):
    any_store.items.put([ItemChange(item_id="a", attributes={"x": 1, "y": 2}, hidden=True)])
    any_store.items.put([ItemChange(item_id="a", attributes={"x": 3})])
    any_store.items.patch([ItemChange(item_id="a", attributes={"z": "é"})])
    item = any_store.items.get("a")
    assert (item.attributes, item.hidden) == ({"x": 3, "z": "é"}, True)


def test_only_the_catalogue_brings_a_deleted_item_back(any_store):
    any_store.items.put([ItemChange(item_id="a", attributes={"x": 1})])
    any_store.items.delete("a")
    any_store.events.add([event("u", "a")])
    assert not any_store.items.changed(0)[0][0].eligible
    for act in (
        any_store.items.get,
        any_store.items.delete,
        lambda id_: any_store.items.patch([ItemChange(item_id=id_)]),
    ):
        with pytest.raises(NotFound):
            act("a")

    any_store.items.put([ItemChange(item_id="a")])
    assert any_store.items.changed(0)[0][0].eligible
