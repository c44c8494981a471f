from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

GOOD = {"user_id": "u", "item_id": "a"}


def test_an_event_reads_back_as_it_was_posted(client):
    event = GOOD | {"timestamp": "1997-03-25T10:30:00.000001Z", "type": "cart", "rating": 4.1, "value": 9.99}
    event |= {"context": {"device": "phone"}, "event_id": "e", "recommendation_id": "r"}
    assert client.post("/events", json=event).json() == {"added": 1, "duplicates": 0}
    assert client.get("/users/u/events").json() == {"events": [event], "next_cursor": None}


def test_a_duplicate_inside_a_batch_does_not_fail_it(client):
    before = datetime.now(UTC) - timedelta(seconds=1)
    batch = [{"user_id": 7, "item_id": 1}, {"user_id": "7", "item_id": "1"}, {"user_id": "7", "item_id": "01"}]
    assert client.post("/events", json=batch).json() == {"added": 2, "duplicates": 1}
    assert client.post("/events", json=[]).json() == {"added": 0, "duplicates": 0}
    page = client.get("/users/7/events?n=1").json()
    assert page["events"][0]["item_id"] == "01"
    assert before < datetime.fromisoformat(page["events"][0]["timestamp"]) < datetime.now(UTC)
    assert client.get("/users/7/events", params={"cursor": page["next_cursor"]}).json()["events"][0]["item_id"] == "1"


@pytest.mark.parametrize(
    "fault",
    [
        {"user_id": ""},
        {"user_id": 1.5},
        {"item_id": "a\n"},
        {"item_id": "a" * 257},
        {"timestamp": "2999-01-01T00:00:00Z"},
        {"timestamp": "0001-01-01T00:00:00+05:00"},
        {"rating": True},
        {"value": 1e300},
        {"context": {"device": ["phone"]}},
        {"colour": "red"},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_one_bad_event_is_named_and_its_batch_is_not_stored(client, fault):
    answer = client.post("/events", json=[GOOD, GOOD | fault])
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith(f"[1].{next(iter(fault))}")
    assert client.get("/users/u/events").status_code == 404


@pytest.mark.parametrize("body", [b"", b"{", b"3", b"[" * 9999, b'{"user_id": "\xff"}'], ids=range(5))
def test_a_body_that_is_no_event_is_a_422(client, body):
    assert client.post("/events", content=body).status_code == 422


def test_a_batch_may_hold_ten_thousand(client):
    batch = [{"user_id": number % 99, "item_id": number} for number in range(10_001)]
    assert client.post("/events", json=batch).status_code == 422
    assert client.post("/events", json=batch[1:]).json()["added"] == 10_000


def test_large_requests_at_once_store_each_event_once(connect, any_settings):
    client = connect(any_settings)
    events = [{"user_id": number % 7, "item_id": number, "timestamp": "2020-01-01T00:00:00Z"} for number in range(900)]
    with ThreadPoolExecutor(7) as pool:
        answers = pool.map(lambda first: client.post("/events", json=events[first:][:300]), range(0, 700, 100))
        assert sum(answer.json()["added"] for answer in answers) == 900
    assert len(client.get("/users/6/events?n=1000").json()["events"]) == 128


def test_requests_that_share_a_commit_each_get_their_own_answer(connect, any_settings, monkeypatch):
    monkeypatch.setattr("transrec.store.ledger.MAX_EVENT_TYPES", 1)
    client = connect(any_settings)
    client.post("/events", json=GOOD)
    events = [GOOD | {"event_id": number // 2, "type": "new" if number >= 50 else None} for number in range(60)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda event: client.post("/events", json=event), events[::-1]))[::-1]
    assert [answer.status_code for answer in answers] == [200] * 50 + [422] * 10
    assert sum(answer.json()["added"] for answer in answers[:50]) == 25
    assert len(client.get("/users/u/events").json()["events"]) == 26
