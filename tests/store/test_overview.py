import pytest

from transrec.core.catalogue import ItemChange
from transrec.store import overview


def test_the_timeline_adds_up_and_a_sample_comes_close(any_store, shop, monkeypatch):
    assert any_store.overview.summary().timeline is None
    any_store.events.add(shop.events)
    summary = any_store.overview.summary()
    exact = summary.timeline
    assert list(exact.counts) == ["view", "cart", "purchase"] and not exact.estimated
    assert sum(map(sum, exact.counts.values())) == summary.events == len(shop.events)
    assert summary.items == len(set(shop.events["item_id"].to_pylist()))

    assert len(any_store.overview.search("").users) == overview.MATCHES

    monkeypatch.setattr(overview, "SAMPLE", 2000)
    sampled = any_store.overview.summary().timeline
    assert sampled.estimated and sum(sampled.counts["view"]) == pytest.approx(sum(exact.counts["view"]), rel=0.05)


def test_search_takes_text_literally_and_puts_an_exact_id_first(any_store):
    titles = {"a": 'The 7" Single', "17": "Half off: 50%", "7": "Plain", "gone": "Plain"}
    any_store.items.put([ItemChange(item_id=id_, attributes={"title": title}) for id_, title in titles.items()])
    any_store.items.delete("gone")

    def found(text):
        return [entry.id for entry in any_store.overview.search(text).items]

    assert found("7")[0] == "7" and sorted(found("7")) == ["17", "7", "a"]
    assert [found('7" sINGLE'), found("%"), found("_"), found("plain")] == [["a"], ["17"], [], ["7"]]
