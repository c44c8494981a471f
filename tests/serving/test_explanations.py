import numpy as np
import pytest

from tests.lifecycle import add_model
from tests.sites import AT, EVERY_SOURCE, Site, ids
from transrec.core.events import Event
from transrec.serving import live


@EVERY_SOURCE
@pytest.mark.parametrize("options", [{}, {"boost": "3:price < 40", "context": "device:phone"}])
def test_the_parts_add_up_to_the_score_in_the_list(site, options):
    for item in site.page(n=300, **options)["items"][::30]:
        answer = site.get("/explain", user_id="u1", item_id=item["item_id"], **options)
        assert answer["score"] == pytest.approx(item["score"], abs=1e-5)
        assert sum(answer["parts"].values()) == pytest.approx(answer["score"], abs=1e-5)


@pytest.mark.parametrize("algorithm", ["transrec"])
def test_the_distance_is_that_of_the_translation(site):
    answers = [site.get("/explain", user_id="u1", item_id=item, vectors=True) for item in site.list(n=5)]
    for answer in answers:
        p, r, q = (np.array(answer[name]) for name in "prq")
        assert answer["distance"] == pytest.approx(np.square(p + r - q).sum(), rel=1e-5)
        assert answer["parts"]["translation"] == pytest.approx((p @ p - answer["distance"]) / 2, abs=1e-3)
        assert sum(answer["attention"]) == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ["rp3beta", "hybrid"])
def test_an_effect_is_what_the_score_loses_without_that_item(site):
    history = [f"i{row}" for row in (3, 500, 7, 900, 11, 1100, 15, 650, 300)]
    site.send("shopper", *history, timestamp=AT)
    top = site.list("shopper")[0]
    answer = site.get("/explain", user_id="shopper", item_id=top)
    assert answer["because"]
    assert answer["because"] == sorted(answer["because"], key=lambda cause: -cause["effect"])
    for cause in answer["because"]:
        without = site.get("/explain", item_id=top, history=[item for item in history if item != cause["item_id"]])
        assert cause["effect"] == pytest.approx(answer["score"] - without["score"], abs=1e-5)


@pytest.mark.parametrize("algorithm", ["rp3beta"])
def test_an_old_cause_is_found_behind_newer_events(site):
    site.send("shopper", "i3", *(f"i{row}" for row in range(600, 620)))
    companion = ids(site.get("/items/i3/similar", kind="together"))[0]
    answer = site.get("/explain", user_id="shopper", item_id=companion)
    assert answer["because"][0]["item_id"] == "i3"
    assert answer["distance"] is answer["attention"] is None


def test_an_unknown_user_or_item_is_a_404(site):
    site.call("DELETE", "/items/i2")
    for user, item, field in (("nobody", "i1", "user_id"), ("u1", "nothing", "item_id"), ("u1", "i2", "item_id")):
        for path in (f"/explain?user_id={user}&item_id={item}", f"/users/{user}/ratings/{item}"):
            reply = site.client.get(path)
            assert (reply.status_code, reply.json()["detail"].split(":")[0]) == (404, field)


def test_a_predicted_rating_follows_the_users_ratings_at_once(site):
    rated = [f"i{row}" for row in range(40)]
    site.send("kind", *rated, rating=5)
    site.send("harsh", *rated, rating=1)
    kind, harsh = (site.call("GET", f"/users/{user}/ratings/i50")["rating"] for user in ("kind", "harsh"))
    assert 1 <= harsh < kind - 1 <= 4


@pytest.mark.parametrize("algorithm", [None])
def test_without_a_ratings_model_the_answer_says_so(site):
    reply = site.client.get("/users/u1/ratings/i1")
    assert reply.status_code == 409
    assert "rating" in reply.json()["detail"]


@pytest.mark.parametrize("algorithm", [None])
def test_a_list_and_its_explanation_agree_after_an_event_that_ends_a_quiet_spell(
    home, store, connect, settings, monkeypatch
):
    add_model(store)
    store.events.add([Event(user_id=f"fan{number}", item_id="i7", timestamp=AT) for number in range(9)])
    monkeypatch.setattr(live, "POLL_SECONDS", 1000)
    site = Site(connect(settings))
    site.send("newcomer", "i3")
    top = site.page("newcomer")["items"][0]
    settled = Site(connect(settings)).get("/explain", user_id="newcomer", item_id=top["item_id"])
    assert settled["score"] == pytest.approx(top["score"], abs=1e-5)
