from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sites import AT, EVERY_SOURCE, Site, catalogue, ids, train
from transrec.core.errors import InvalidInput
from transrec.serving import cursors
from transrec.serving.cursors import Cursor
from transrec.serving.requests import MAX_CURSOR_LENGTH


def pages(sites, user="u1", **options):
    """Each from the next of the sites."""
    cursor = {}
    for turn in range(10_000):
        page = sites[turn % len(sites)].page(user, **options, **cursor)
        yield page
        if page["next_cursor"] is None:
            return
        cursor = {"cursor": page["next_cursor"]}


@pytest.fixture(params=["items named", "bounded"])
def either_kind(request, monkeypatch):
    if request.param == "bounded":
        monkeypatch.setattr(cursors, "ROOM", 100)


@EVERY_SOURCE
@pytest.mark.usefixtures("either_kind")
def test_pages_keep_their_ranking_across_replicas_while_everything_moves(site, connect, settings):
    ranking, listed, taken = list(site.scores(user_id="u1")), [], set()
    reading = pages(sites := [site], n=20)
    listed += ids(next(reading))
    site.send("u1", ranking[25], ranking[700], "brand new")
    taken |= {ranking[25], ranking[700]}
    site.call("POST", "/events", json=[{"user_id": f"fan{user}", "item_id": ranking[-1]} for user in range(300)])
    sites.append(Site(connect(settings)))
    for page in reading:
        listed += ids(page)
    expected = [item for item in ranking if item not in taken]
    assert sorted(listed) == sorted(expected)
    assert np.mean(np.array(listed) == expected) > 0.98  # but for scores that differ in their last bit


@pytest.mark.usefixtures("either_kind")
@pytest.mark.parametrize("options", [{"diversity": 0.7}, {"boost": "5:on_sale"}])
def test_pages_of_a_rearranged_list_have_no_repeat_and_no_gap(site, options):
    listed = [item for page in pages([site], n=24, filter="year > 2021", **options) for item in ids(page)]
    assert sorted(listed) == sorted(site.scores(user_id="u1", filter="year > 2021"))


def test_an_edit_that_moves_items_across_a_bound_repeats_and_skips_none(site, monkeypatch):
    monkeypatch.setattr(cursors, "ROOM", 144)
    options = {"boost": "1000:featured"}
    site.call("PATCH", "/items", json=[{"item_id": item, "attributes": {"featured": True}} for item in site.list(n=3)])
    ranking = list(site.scores(user_id="u1", boost=["1000:featured"]))
    reading = pages([site], n=100, **options)
    listed = [item for _ in range(6) for item in ids(next(reading))]
    moved = dict.fromkeys(ranking[-3:], True) | dict.fromkeys(ranking[:3], False)
    site.call("PATCH", "/items", json=[{"item_id": item, "attributes": {"featured": moved[item]}} for item in moved])
    listed += [item for page in reading for item in ids(page)]
    assert sorted(listed) == sorted(ranking)
    assert set(listed[600:603]) == set(ranking[-3:])


@pytest.mark.parametrize(("moved", "n"), [(0, 1000), (30, 7), (300, 1000)])
def test_a_bounded_cursor_serves_each_item_once_while_scores_move(moved, n):
    random, size = np.random.default_rng(0), 40_000
    scores, place, served = random.integers(5000, size=size).astype("f4"), Cursor(7, 1.5, 10, 9, size), np.zeros(size)
    for count in [20_000, *[n] * 5, size]:
        passed = place.passed(scores)
        assert (passed == served).all()
        ranked = np.flatnonzero(~passed)[np.argsort(-scores[~passed], kind="stable")]
        served[ranked[:count]] += 1
        if len(ranked) > count:
            text = place.beyond(scores, passed, ranked[count:], int(ranked[count])).encode(b"key")
            assert len(text) <= MAX_CURSOR_LENGTH
            place = Cursor.decode(text, b"key")
        scores[random.choice(size, moved)] = random.integers(5000, size=moved)
    assert (served == 1).all()


def test_the_last_full_page_has_no_cursor(site):
    assert [len(page["items"]) for page in pages([site], "nobody", n=len(catalogue()) // 2)] == [600, 600]


@pytest.mark.parametrize("algorithm", ["rp3beta"])
def test_a_cursor_outlives_a_swap_but_not_its_model(site, connect, settings):
    first, expected = site.page(), site.list(n=20)[10:]
    for _ in range(2):
        site.serves(train(site.store, "popular").id)
    for replica in (site, Site(connect(settings))):
        second = replica.page(cursor=first["next_cursor"])
        assert (second["model"], ids(second)) == ("1", expected)
    site.store.models.prune(keep=1, spare=[])
    reply = site.client.get("/users/u1/recommendations", params={"cursor": first["next_cursor"]})
    assert (reply.status_code, reply.json()["detail"][:7]) == (410, "cursor:")


@pytest.mark.parametrize("algorithm", [None])
def test_a_cursor_fits_only_its_own_list(site):
    cursor = site.page()["next_cursor"]
    for user, options in (("u2", {}), ("u1", {"filter": "on_sale"})):
        reply = site.client.get(f"/users/{user}/recommendations", params={"cursor": cursor, "at": AT} | options)
        assert reply.status_code == 422
    assert len(site.list(cursor=cursor, n=3, include_attributes=True)) == 3


@given(st.sampled_from([1, 70, 32_000, 5_000_000]), st.integers(0, 32_000))
def test_a_cursor_comes_back_as_it_was_and_fits_a_url(size, count):
    start = Cursor(7, 1.5, 10, 9, size)
    rows = np.random.default_rng(0).choice(size, min(count, size), replace=False).astype(np.int32)
    cursor = start.after(rows) if start.has_room_for(len(rows)) else start.up_to(0.25, size - 1)
    text = cursor.encode(b"key")
    decoded = Cursor.decode(text, b"key")
    assert len(text) <= MAX_CURSOR_LENGTH
    assert (decoded.model_id, decoded.at, decoded.size, decoded.bound) == (7, 1.5, size, cursor.bound)
    assert sorted(decoded.served) == sorted(cursor.served)


@given(st.text(max_size=8), st.integers(0, 60), st.integers(0, 70))
def test_a_damaged_cursor_is_refused_or_unchanged(damage, start, length):
    text = Cursor(7, 1.5, 10, 9, 1000, served=np.array([3, 5], np.int32)).encode(b"key")
    with suppress(InvalidInput):
        assert Cursor.decode(text[:start] + damage + text[start + length :], b"key").encode(b"key") == text


@pytest.mark.parametrize("algorithm", [None])
def test_a_cursor_keeps_the_time_of_its_own_request(site):
    site.page("nobody", at="2026-01-01T00:00:00Z")
    cursor = site.page("nobody")["next_cursor"]
    viewed = site.list("nobody", cursor=cursor)[0]
    site.send("nobody", viewed, type="view", timestamp=AT)
    assert viewed not in site.list("nobody", cursor=cursor)
