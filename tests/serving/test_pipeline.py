"""The promises and options of every list, through the API."""

import math

import numpy as np
import pytest

from tests.sites import AT, EVERY_SOURCE, ITEMS, Site, big_shop, catalogue, ids

ROUTES = {
    "user": ("/users/u1/recommendations", {}),
    "stranger": ("/users/nobody/recommendations", {}),
    "alike": ("/items/i3/similar", {}),
    "together": ("/items/i3/similar", {"kind": "together", "user_id": "u1"}),
    "session": ("/recommendations", {"history": ["i3", "i700"]}),
    "cart": ("/recommendations", {"user_id": "u1", "history": ["i3"]}),
    "group": ("/recommendations", {"group": ["u1", "u2"], "strategy": "least_misery"}),
    "candidates": ("/recommendations", {"user_id": "u1", "candidates": [f"i{row}" for row in range(0, ITEMS, 2)]}),
    "cover": ("/assortments", {"group": ["u1", "u2"]}),
    "complete": ("/assortments", {"items": ["i3", "i700"], "one_per": "category"}),
}


def ask(site, route, **options):
    path, subject = ROUTES[route]
    return (site.get if path.count("/") > 1 else site.post)(path, **subject | options)


def bought(user):
    events = big_shop().events.to_pylist()
    return {event["item_id"] for event in events if event["user_id"] == user and event["type"] == "purchase"}


def categories(items):
    return [catalogue()[item]["category"] for item in items]


@EVERY_SOURCE
def test_every_option_works_on_every_route(site):
    for route in ROUTES:
        hidden, deleted, excluded, *_ = ids(ask(site, route, filter="price < 40"))
        site.call("PATCH", f"/items/{hidden}", json={"hidden": True})
        site.call("DELETE", f"/items/{deleted}")
        for options in ({}, {"diversity": 0.5}, {"boost": ["3:on_sale", "0.5:year < 2018"]}):
            options |= {"n": 15, "filter": "price < 40", "exclude": [excluded], "include_attributes": True}
            first = ask(site, route, **options)
            second = ask(site, route, cursor=first["next_cursor"], **options)
            listed, scores = ids(first) + ids(second), [item["score"] for item in first["items"]]
            assert len(set(listed)) == 30, route
            assert scores == sorted(scores, reverse=True), route
            assert not {hidden, deleted, excluded} & set(listed), route
            for item in first["items"]:
                assert item["attributes"] == catalogue()[item["item_id"]]
                assert item["attributes"]["price"] < 40


@EVERY_SOURCE
def test_seen_and_hidden_items_do_not_come_back_to_fill_a_list(site):
    site.call("PATCH", "/items/i0", json={"hidden": True})
    site.send("crawler", *list(catalogue())[3:])
    page = site.page("crawler")
    assert (sorted(ids(page)), page["next_cursor"]) == (["i1", "i2"], None)
    site.send("crawler", "i1", "i2")
    assert site.list("crawler") == []
    assert site.post("/recommendations", group=["crawler", "u1"])["items"] == []
    assert len(site.list("crawler", include_seen=True)) == 10


@EVERY_SOURCE
def test_an_exclusion_keeps_the_length(site):
    longer = site.list(n=30)
    assert site.list(exclude=[*longer[:20], "no such item"]) == longer[20:]


@EVERY_SOURCE
def test_every_value_of_a_filter_counts(site):
    listed = site.list(n=1000, filter='category in ["Toys", "Desk"]')
    assert set(categories(listed)) == {"Toys", "Desk"}
    assert set(listed) == {item for item, it in catalogue().items() if it["category"] in ("Toys", "Desk")} - bought(
        "u1"
    )


@pytest.mark.parametrize("condition", ["price > 150", "on_sale", "in_stock", "year >= 2020"])
def test_a_filter_gives_the_true_best(site, condition):
    exact = list(site.scores(user_id="u1", filter=condition))
    assert site.list(filter=condition) == exact[:10]


@pytest.mark.parametrize("algorithm", ["rp3beta", "transrec"])
def test_users_get_lists_of_their_own(site):
    pages = [site.page(f"u{user}") for user in range(20)]
    assert {(page["source"], page["model"]) for page in pages} == {("personal", "1")}
    assert len({tuple(ids(page)) for page in pages}) >= 18
    assert (site.page("nobody")["source"], site.page("nobody")["model"]) == ("popular", "1")


@pytest.mark.parametrize("algorithm", [None])
def test_before_any_model_everyone_gets_what_is_popular(site):
    page = site.page("u1")
    assert (page["source"], page["model"]) == ("popular", None)
    site.call("POST", "/events", json=[{"user_id": f"fan{user}", "item_id": "hit"} for user in range(500)])
    assert site.list("nobody")[0] == "hit"


def test_an_empty_store_gives_empty_lists(client):
    site = Site(client)
    assert site.list() == ids(site.post("/recommendations", history=["a"])) == []
    assert site.post("/assortments", group=["a"], diversity=1)["items"] == []


def test_how_long_an_item_stays_seen_goes_by_the_type(site):
    kinds = {"i1": "view", "i2": "cart", "i3": "purchase", "i4": "dislike"}
    for item, kind in kinds.items():
        site.send("shopper", item, type=kind, timestamp=AT)
    site.call("PATCH", "/items", json=[{"item_id": item, "attributes": {"watched": True}} for item in kinds])

    def offered(at, **options):
        return sorted(site.list("shopper", filter="watched", at=at, **options))

    assert offered("2025-01-03T00:59:00") == []
    assert offered("2025-01-03T01:01:00") == ["i1"]
    assert offered("2025-01-04T00:01:00") == ["i1", "i2"]
    assert offered("2025-01-02T00:00:00") == []
    assert offered(AT, include_seen=True) == ["i1", "i2", "i3"]


@pytest.mark.parametrize(
    ("algorithm", "doubled"), [("transrec", lambda s: s + math.log(2)), ("rp3beta", lambda s: 2 * s)]
)
def test_a_boost_makes_items_twice_as_likely(site, doubled):
    plain, boosted = site.scores(user_id="u1"), site.scores(user_id="u1", boost=["2:on_sale"])
    expected = {item: doubled(score) if catalogue()[item]["on_sale"] else score for item, score in plain.items()}
    assert boosted == pytest.approx(expected, abs=1e-5)


def test_a_strong_boost_finds_items_far_from_the_user(site):
    boost = '1000:category == "Toys" or category == "Desk" or category == "Audio"'
    assert site.list(boost=boost) == list(site.scores(user_id="u1", boost=[boost]))[:10]


@EVERY_SOURCE
def test_diversity_makes_a_list_less_alike(site):
    def spread(diversity):
        lists = [ids(site.get(f"/items/i{row}/similar", diversity=diversity)) for row in range(0, ITEMS, 120)]
        return np.mean([len({catalogue()[item]["title"].split(" no.")[0] for item in one}) for one in lists])

    assert spread(0.9) > spread(0) + 1
    assert site.list(diversity=1)[0] == site.list()[0]


def test_a_session_is_ranked_as_a_user_with_that_history_and_stores_nothing(site):
    site.send("twin", "i3", "i700", timestamp=AT)  # first, as these events move the trends that both lists read
    twins, events = site.list("twin"), site.store.events.count()
    session = site.post("/recommendations", history=["i3", "no such item", 77, "i700"])
    assert site.store.events.count() == events
    assert ids(session) == twins
    assert ids(site.post("/recommendations", user_id="twin", history=["i5"])) == ids(
        site.post("/recommendations", history=["i3", "i700", "i5"])
    )


def test_candidates_come_back_in_order_without_the_ineligible(site):
    seen, order = min(bought("u1")), list(site.scores(user_id="u1"))
    asked = [order[50], order[2], seen, "no such item", order[900], order[2]]
    assert ids(site.post("/recommendations", user_id="u1", candidates=asked)) == [order[2], order[50], order[900]]
    assert site.post("/recommendations", user_id="u1", candidates=[])["items"] == []


@pytest.mark.parametrize(("strategy", "join"), [("average", np.mean), ("least_misery", min)])
def test_a_group_gets_the_mean_or_the_least_of_its_members_scores(site, strategy, join):
    first, second = site.scores(user_id="u1"), site.scores(user_id="u2")
    expected = {item: join([first[item], second[item]]) for item in first.keys() & second.keys()}
    page = site.post("/recommendations", group=["u1", "u2", "u1", "nobody"], strategy=strategy)
    assert ids(page) == sorted(expected, key=expected.get, reverse=True)[:10]


@pytest.mark.parametrize("algorithm", ["rp3beta"])
def test_an_assortment_has_something_for_each_member(site):
    for user, first in (("a", 0), ("b", 0), ("c", 0), ("odd", 900)):
        site.send(user, *(f"i{row}" for row in range(first, first + 12)))
    chosen = ids(site.post("/assortments", n=2, group=["a", "b", "c", "odd"]))
    assert chosen[0] in site.list("a", n=3)
    assert chosen[1] in site.list("odd", n=3)


@EVERY_SOURCE
def test_one_per_uses_every_value_before_any_twice(site):
    chosen = categories(ids(site.post("/assortments", n=12, items=["i0"], one_per="category")))
    assert len(set(chosen[:10])) == 10
    assert chosen[9] == catalogue()["i0"]["category"]
    assert len(chosen) == 12


@EVERY_SOURCE
def test_alternatives_come_from_the_same_shelf_and_leave_out_what_is_seen(site):
    alike = ids(site.get("/items/i600/similar", include_seen=True))
    assert "i600" not in alike
    assert categories(alike).count(catalogue()["i600"]["category"]) >= 8
    site.send("owner", alike[0])
    assert ids(site.get("/items/i600/similar", user_id="owner", n=9)) == alike[1:]


def test_the_house_filter_applies_to_every_list(home, connect, configure):
    site = Site(connect(configure(filter="in_stock and not discontinued")))
    for route in ROUTES:
        assert all(catalogue()[item]["in_stock"] for item in ids(ask(site, route, n=200))), route


@pytest.mark.parametrize("algorithm", ["rp3beta"])
def test_any_id_that_can_be_written_can_be_read(site):
    site.send("a/b 50%", "x/y", "i1")
    assert site.page("a%2Fb%2050%25")["source"] == "personal"
    assert len(site.get("/items/x%2Fy/similar")["items"]) == 10
    assert site.get("/explain", user_id="a/b 50%", item_id="x/y")["item_id"] == "x/y"


@pytest.mark.parametrize("algorithm", [None])
def test_a_bad_request_names_its_field(site):
    queries = {
        "n=0": "n:",
        "n=1001": "n:",
        "diversity=nan": "diversity:",
        "at=yesterday": "at:",
        "context=phone": "context:",
        "context=a:b&context=a:c": "context:",
        "boost=on_sale": "boost:",
        "boost=0:on_sale": "boost:",
        "boost=2:onsale": "boost: no item has an attribute 'onsale'. The nearest name is 'on_sale'",
        "filter=price<": "filter:",
        "filter=%ff": "query:",
        "cursor=abc": "cursor:",
        "exclude=": "exclude[0]:",
        "limit=3": "limit:",
    }
    for query, detail in queries.items():
        reply = site.client.get(f"/users/u1/recommendations?{query}")
        assert (reply.status_code, reply.json()["detail"][: len(detail)]) == (422, detail)
    bodies = [
        ("/recommendations", {}, "user_id"),
        ("/recommendations", {"user_id": "u1", "group": ["u2"]}, "group"),
        ("/recommendations", {"history": ["i1"] * 1001}, "history"),
        ("/recommendations", {"history": [], "count": 3}, "count"),
        ("/assortments", {"n": 3}, "items"),
        ("/assortments", {"items": ["i1"], "one_per": "categry"}, "'category'"),
    ]
    for path, body, named in bodies:
        reply = site.client.post(path, json=body)
        assert reply.status_code == 422
        assert named in reply.json()["detail"]
    assert site.client.post("/recommendations", content="{").status_code == 422
    assert site.client.get(f"/users/{'x' * 257}/recommendations").json()["detail"].startswith("user_id:")
    assert site.client.get("/items/nothing/similar").status_code == 404


@pytest.mark.parametrize("algorithm", [None])
def test_boosts_add_up_for_items_that_lead_under_none_alone(site):
    boosts = ["100:on_sale", "100:year > 2021", "100:price < 40"]
    assert site.list("nobody", boost=boosts) == list(site.scores(user_id="nobody", boost=boosts))[:10]


@pytest.mark.parametrize("algorithm", [None])
@pytest.mark.parametrize("route", ["session", "complete"])
def test_a_posted_list_takes_its_options_in_the_query_too(site, route):
    path, subject = ROUTES[route]
    options = {"n": 3, "filter": "on_sale", "exclude": ids(ask(site, route, filter="on_sale"))[:2]}
    assert ids(site.call("POST", path, params=options | {"at": AT}, json=subject)) == ids(ask(site, route, **options))
    for query, cause in (("n=3", "n: given in both"), ("size=3", "size: unknown"), ("diversity=2", "diversity: ")):
        reply = site.client.post(f"{path}?{query}", json=subject | {"n": 3})
        assert reply.status_code == 422 and reply.json()["detail"].startswith(cause)
