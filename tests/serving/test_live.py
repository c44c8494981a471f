"""Lists follow the store: events at once, items within a second, models within five."""

import gc
import shutil
import signal
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pyarrow as pa
import pytest

from tests.lifecycle import add_model
from tests.servers import wait_for
from tests.sites import Site, ids, train
from transrec.core.catalogue import ItemChange
from transrec.core.monitoring import CACHE_HITS
from transrec.serving import live
from transrec.serving.live import Live
from transrec.store import cache
from transrec.store.files.importer import import_files

RP3BETA = pytest.mark.parametrize("algorithm", ["rp3beta"])


def hits():
    return CACHE_HITS._value.get()


@pytest.mark.parametrize("shared", [False, True], ids=["no redis", "redis"])
def test_an_acknowledged_event_changes_the_next_list_on_another_worker(
    any_settings, any_store, shop, tmp_path, connect, request, shared
):
    import_files(any_store, **shop.write(tmp_path))
    train(any_store, "rp3beta")
    if shared:
        any_settings = type(any_settings)(**dict(any_settings) | {"redis_url": request.getfixturevalue("redis_url")})
    one, other = Site(connect(any_settings)), Site(connect(any_settings))
    for _ in range(5):
        before = other.page()
        assert other.list() == one.list() == ids(before)
        one.send("u1", top := ids(before)[0])
        after = other.page()
        assert top not in ids(after)
        assert ids(after) == ids(one.post("/recommendations", user_id="u1", history=[top]))


@RP3BETA
def test_a_repeated_list_comes_from_the_cache_with_an_id_of_its_own(site):
    first, before = site.page(), hits()
    second = site.page()
    assert hits() == before + 1
    assert second.pop("recommendation_id") != first.pop("recommendation_id")
    assert second == first


@RP3BETA
def test_redis_shares_lists_and_never_changes_one(home, redis_server, configure, connect, monkeypatch):
    monkeypatch.setattr(cache, "REDIS_REST_SECONDS", 0)
    monkeypatch.setattr(cache, "LOCAL_BYTES", 2000)  # room for one list, so that the others come from Redis
    plain = Site(connect(configure()))
    one, other = (Site(connect(configure(redis_url=redis_server.url))) for _ in range(2))

    def check():
        for user in ("u1", "u2"):
            assert one.list(user) == other.list(user) == plain.list(user)

    one.list("u3")
    wait_for(redis_server.client.keys)
    before = hits()
    assert other.list("u3") == one.list("u3")
    assert hits() == before + 2
    check()
    wait_for(lambda: len(redis_server.client.keys()) == 3)
    redis_server.client.save()

    first, *others = redis_server.client.keys()
    redis_server.client.mset(dict.fromkeys(others, redis_server.client.get(first)) | {first: b"rubbish"})
    check()
    redis_server.process.send_signal(signal.SIGSTOP)
    assert one.list("u4") == plain.list("u4")
    redis_server.kill()
    one.send("u1", one.list()[0])
    check()
    redis_server.start()  # with the lists from before that event
    check()


@RP3BETA
def test_a_change_to_a_large_catalogue_holds_up_no_list_and_shows_within_a_second(site, monkeypatch):
    monkeypatch.setattr("transrec.serving.recommender._LARGE_CATALOGUE", 0)
    monkeypatch.setattr(live.Live, "notice_change", None)
    site.call("PATCH", f"/items/{(hidden := site.list()[0])}", json={"hidden": True})
    time.sleep(1)
    assert hidden not in site.list()


@RP3BETA
def test_a_change_to_an_item_shows_on_another_replica_within_a_second(site, connect, settings):
    other = Site(connect(settings))
    hidden, changed, *_ = other.list(filter="year > 0")
    site.call("PATCH", f"/items/{hidden}", json={"hidden": True})
    site.call("PATCH", f"/items/{changed}", json={"attributes": {"year": -1}})
    assert not {hidden, changed} & set(site.list(filter="year > 0"))
    time.sleep(1)
    assert not {hidden, changed} & set(other.list(filter="year > 0"))


@RP3BETA
def test_a_list_does_not_rest_on_an_old_catalogue_when_the_background_stalls(home, connect, settings, monkeypatch):
    monkeypatch.setattr(live, "POLL_SECONDS", 1000)
    site = Site(connect(settings))
    site.store.items.delete(top := site.list()[0])
    time.sleep(1)
    assert top not in site.list()


@RP3BETA
def test_models_swap_under_load_without_a_failed_request(site):
    stop, models = Event(), set()

    def ask():
        while not stop.wait(0.005):
            models.add(site.page()["model"])

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask)
        try:
            site.serves(train(site.store, "popular").id)
            wait_for(lambda: "2" in models)
            site.call("POST", "/models/rollback")
            site.serves(1)
        finally:
            stop.set()
        asking.result()
    assert models == {"1", "2"}


@RP3BETA
def test_a_broken_model_leaves_the_one_before_serving_until_it_is_mended(home, store, connect, settings, monkeypatch):
    monkeypatch.setattr(live, "RETRY_SECONDS", 0)
    folder = home / "models" / train(store, "popular").folder
    store.models.promote(1)
    running = Site(connect(settings))
    shutil.move(folder, home / "elsewhere")
    store.models.promote(2)
    started_since = Site(connect(settings))
    for site in (running, started_since):
        assert "Model 2" in wait_for(lambda site=site: site.client.app.state.recommender.model_error)
        assert site.page()["model"] == "1"
    shutil.move(home / "elsewhere", folder)
    running.serves(2)
    assert running.client.app.state.recommender.model_error is None


@pytest.mark.parametrize("algorithm", ["bpr"])
def test_a_model_keyed_by_user_forgets_an_erased_user_at_once(site):
    own = site.scores(user_id="u1")
    site.call("DELETE", "/users/u1")
    assert site.page()["source"] == "popular"
    assert site.client.get("/explain?user_id=u1&item_id=i1").status_code == 404
    site.send("u1", "i5")
    site.send("twin", "i5")
    assert site.scores(user_id="u1") == site.scores(user_id="twin") != own


@RP3BETA
def test_a_merged_visitor_gets_the_accounts_list(site):
    site.send("visitor", top := site.list()[0])
    site.list("visitor")
    site.call("POST", "/users/u1/merge", json={"from": "visitor"})
    assert top not in site.list()
    assert site.list("visitor") == site.list()


@pytest.mark.parametrize("algorithm", [None])
def test_replaced_models_are_released_and_come_back_for_a_cursor(site, monkeypatch):
    following = site.client.app.state.recommender._live
    site.serves(add_model(site.store))
    cursor, first = site.page()["next_cursor"], weakref.ref(following.views[1].model)
    for _ in range(3):
        site.serves(add_model(site.store))
    wait_for(lambda: set(following.views) == {2, 3, 4}, 5)
    monkeypatch.setattr(live, "SPARE_SECONDS", 0)
    wait_for(lambda: set(following.views) == {4} and first() is None, 5)
    assert site.page(cursor=cursor)["model"] == "1"


def test_stores_that_share_a_redis_keep_their_own_items(configure, connect, redis_url, shared_redis, tmp_path):
    for name in ("kettle", "teapot"):
        site = Site(connect(configure(home=tmp_path / name, redis_url=redis_url)))
        site.send("u2", name)
        assert site.list() == [name]
        wait_for(shared_redis.client.keys)


@pytest.mark.parametrize("algorithm", [None])
def test_an_old_catalogue_is_freed_without_the_collector(site, cleanup):
    gc.disable()
    cleanup.callback(gc.enable)
    top = site.list(filter="on_sale")[0]
    old = weakref.ref(site.client.app.state.recommender._live.views[None].catalogue)
    site.call("PATCH", f"/items/{top}", json={"hidden": True})
    wait_for(lambda: old() is None, 5)


@pytest.mark.parametrize("algorithm", ["popular"])
def test_a_trickle_of_events_reaches_the_trends_without_filling_a_step(home, store, monkeypatch):
    worker, clock = Live(store.settings, store), [0.0]
    monkeypatch.setattr("transrec.serving.live.monotonic", lambda: clock[0])

    def uncounted_after(seconds, events):
        store.events.add(pa.table({"user_id": [f"at {clock[0]}"] * events, "item_id": ["i0", "i1"][:events]}))
        clock[0] += seconds
        worker._follow_trends()
        return store.events.last_arrival() - worker.views[worker.model_id].arrival

    assert uncounted_after(1, 2 - store.events.last_arrival() % 2) == 0
    assert uncounted_after(1, 1) == 1
    assert uncounted_after(1, 2) == 1
    assert uncounted_after(11, 2) == 0


@pytest.mark.parametrize("algorithm", ["popular"])
def test_bestsellers_that_are_carried_over_an_edit_are_those_found_anew(home, store, monkeypatch):
    monkeypatch.setattr("transrec.serving.view._BESTSELLERS", 300)
    worker, random, carried = Live(store.settings, store), np.random.default_rng(0), 0
    for row in random.choice(random.integers(1210, size=15), 50).tolist():
        before = worker.views[worker.model_id].bestsellers
        store.items.put([ItemChange(item_id=f"i{row}", hidden=bool(random.integers(2)))])
        worker.follow_items()
        view = worker.views[worker.model_id]
        assert view.bestsellers.tolist() == replace(view).bestsellers.tolist()
        carried += view.bestsellers is before
    assert 0 < carried < 50
