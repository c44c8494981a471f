import time
from collections import Counter

import numpy as np
import pytest

from tests.servers import wait_for
from tests.sites import Site, big_shop, catalogue, ids
from transrec.core.catalogue import ItemChange
from transrec.core.features import feature_matrix
from transrec.core.lockstep import alone
from transrec.serving.live import Live
from transrec.serving.pipeline import Listing, first_place
from transrec.serving.renewal import Renewal
from transrec.serving.requests import ListOptions, Subject

MODELS = pytest.mark.parametrize("algorithm", ["rp3beta", "hybrid"])


@MODELS
def test_a_new_item_has_neighbours_and_is_recommended_to_those_who_like_them(site, connect, settings):
    other = Site(connect(settings))
    twin = ids(site.post("/recommendations", history=["i600", "i601", "i602"]))[0]
    site.call("PUT", "/items/new", json={"attributes": catalogue()[twin]})
    time.sleep(1)
    assert twin in ids(other.get("/items/new/similar", n=3))
    assert "new" in ids(other.get(f"/items/{twin}/similar"))
    for history, wanted in ((["i600", "i601", "i602"], True), (["i0", "i1", "i2"], False)):
        assert ("new" in ids(other.post("/recommendations", history=history, n=100))) is wanted
    explained = other.get("/explain", user_id="u1", item_id="new")
    assert explained["parts"].keys() == {"similar_items", "popularity"}


def test_amendments_stand_in_until_a_rebuild_that_any_replica_would_match(home, store):
    def similar(live):
        view = live.views[live.model_id]
        listing = Listing(view, Subject("alike", items=("new",)), [], ListOptions(n=3), first_place(view, [], 0))
        return view.digest, alone(listing.page())["items"]

    live = Live(store.settings, store)
    for twin in ("i5", "i900"):
        store.items.put([ItemChange(item_id="new", attributes=catalogue()[twin])])
        live.follow_items()
        live._amend_cold_items()
        digest, items = similar(live)
        assert twin in [item["item_id"] for item in items]
    fresh = similar(Live(store.settings, store))
    assert digest != fresh[0]
    live.catch_up()
    assert similar(live)[0] == fresh[0]
    assert similar(live)[1] == [item | {"score": pytest.approx(item["score"])} for item in fresh[1]]


def test_a_model_loads_while_items_are_being_added(home, store, monkeypatch):
    worker, cold_items = Live(store.settings, store), Renewal.cold_items

    def adding_meanwhile(*arguments):
        store.items.put([ItemChange(item_id=f"new {row}", attributes=catalogue()["i5"]) for row in range(3)])
        worker.follow_items()
        return cold_items(*arguments)

    monkeypatch.setattr(Renewal, "cold_items", adding_meanwhile)
    monkeypatch.setattr("transrec.serving.prefilter.Prefilter.pays", lambda *_: True)
    worker.views = {}
    view = worker._load(worker.model_id)
    assert view.likeness.attributes_digest == view.catalogue.attributes_digest
    assert view.catalogue.find("new 2")


@MODELS
def test_a_new_item_in_a_history_counts_as_the_item_most_like_it(site):
    known = site.list("nobody")[0]
    site.call("PUT", "/items/new", json={"attributes": catalogue()[known]})
    site.send("early", "new")
    site.send("usual", known)
    assert site.page("early")["source"] == "personal"
    assert site.list("early", exclude=known) == site.list("usual", exclude="new")


@MODELS
def test_new_items_do_not_crowd_out_known_ones(site):
    before = [site.list(f"u{user}") for user in range(30)]
    copies = [{"item_id": f"copy of {item}", "attributes": attributes} for item, attributes in catalogue().items()]
    site.call("POST", "/items", json=copies + [{"item_id": f"bare {row}"} for row in range(100)])
    wait_for(lambda: site.get("/items/copy of i1/similar")["source"] == "personal")
    after = [site.list(f"u{user}") for user in range(30)]
    # Even exact copies take few places, and come first only as the copy of something that the user has had.
    had = {(event["user_id"], f"copy of {event['item_id']}") for event in big_shop().events.to_pylist()}
    for user, (old, new) in enumerate(zip(before, after, strict=True)):
        assert new[0] == old[0] or (f"u{user}", new[0]) in had
    assert np.mean([item in catalogue() for one in after for item in one]) >= 0.85
    assert not any(item.startswith("bare") for one in after for item in one)


@pytest.mark.parametrize("algorithm", ["popular"])
def test_an_item_newer_than_the_model_rises_with_its_own_events(site):
    site.call("POST", "/events", json=[{"user_id": f"fan{user}", "item_id": "hit"} for user in range(500)])
    wait_for(lambda: site.list()[0] == site.list("nobody")[0] == "hit", 5)


@pytest.mark.parametrize("algorithm", ["rp3beta"])
def test_a_new_user_gets_what_users_like_them_like(site):
    groups = {row["user_id"]: row["age_group"] for row in big_shop().users.to_pylist()}
    events = big_shop().events.to_pylist()
    for user, group in (("young", "18-29"), ("old", "65+")):
        site.call("PUT", f"/users/{user}", json={"attributes": {"age_group": group, "email": "x@example.com"}})
        likes = Counter(event["item_id"] for event in events if groups[event["user_id"]] == group)
        page = site.page(user)
        assert page["source"] == "personal"
        assert sum(likes[item] for item in ids(page)) > 1.3 * sum(likes[item] for item in site.list("nobody"))
    site.call("PUT", "/users/odd", json={"attributes": {"shoe": 44}})
    assert site.page("odd")["source"] == "popular"


@pytest.mark.parametrize("algorithm", ["rp3beta"])
def test_a_new_user_gets_the_same_list_without_a_scan_of_the_catalogue(site, monkeypatch):
    site.call("PUT", "/users/young", json={"attributes": {"age_group": "18-29"}})
    scanned = site.page("young", filter="in_stock")["items"]
    monkeypatch.setattr("transrec.serving.tastes._SCANNED_FOR_NEWCOMERS", 0)
    monkeypatch.setattr(Listing, "_rank_exactly", None)
    picked = site.page("young", filter="in_stock", exclude="the cache")["items"]
    assert picked == [item | {"score": pytest.approx(item["score"])} for item in scanned]


def test_features_make_items_alike_by_words_members_and_near_numbers():
    items = [{"title": f"plain no{row}", "price": row, "tags": [f"t{row % 4}"]} for row in range(64)]
    items[0]["title"], items[41]["title"] = "Red kettle", "red KETTLE lid"
    features = feature_matrix([*items, {}, {"unique": "value"}])
    cosines = (features @ features.T).toarray()
    assert np.diag(cosines) == pytest.approx([1] * 64 + [0, 0])
    assert cosines[0, 41] > cosines[0, 45] == 0
    assert cosines[1, 2] > cosines[1, 10] > cosines[1, 30]
    assert cosines[1, 29] > cosines[1, 30]
