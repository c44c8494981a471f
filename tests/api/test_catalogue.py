from urllib.parse import quote

import pytest


@pytest.mark.parametrize("noun", ["item", "user"])
def test_any_id_that_can_be_written_can_be_read_and_deleted(client, noun):
    for id_ in ["a/b", "50%", "%2F", "é ?#+", "007", "a/events", "x" * 256]:
        path = f"/{noun}s/{quote(id_, safe='')}"
        assert client.put(path, json={"attributes": {"a": 1, "b": ["x"]}, "hidden": False}).status_code == 200
        assert client.patch(path, json={"attributes": {"a": None, "c": "1"}}).status_code == 200
        found = client.get(path).json()
        assert (found[f"{noun}_id"], found["attributes"]) == (id_, {"b": ["x"], "c": "1"})
        assert client.delete(path).status_code == 204
        assert client.get(path).status_code == client.patch(path, json={}).status_code == 404


@pytest.mark.parametrize("noun", ["item", "user"])
def test_arrays_are_all_or_nothing(client, noun):
    key = f"{noun}_id"
    batch = [{key: 1, "attributes": {"a": 1}}, {key: 2}, {key: "1", "attributes": {"a": 2}}]
    assert client.post(f"/{noun}s", json=batch).json() == {"added": 2, "updated": 0, "unchanged": 1}
    answer = client.patch(f"/{noun}s", json=[{key: 1, "attributes": {"a": 3}}, {key: "nobody"}])
    assert (answer.status_code, "'nobody'" in answer.json()["detail"]) == (404, True)
    assert client.get(f"/{noun}s/1").json()["attributes"] == {"a": 2}


@pytest.mark.parametrize(
    "value", ['{"b": 1}', "[1]", "1e999", str(2**70), '"\\ud800"', f'"{"x" * 40_000}"'], ids=range(6)
)
def test_a_bad_attribute_is_named(client, value):
    answer = client.put("/items/a", content=f'{{"attributes": {{"size": {value}}}}}')
    assert (answer.status_code, answer.json()["detail"].partition(":")[0]) == (422, "attributes.size")


def test_erasing_an_account_erases_the_visitor_who_was_merged_into_it(client):
    event = {"user_id": "cookie", "item_id": "a", "timestamp": "2001-01-01"}
    client.post("/events", json=event)
    assert client.post("/users/jo/merge", json={"from": "cookie"}).json() == {"moved": 1}
    assert client.get("/users/jo/events").json()["events"][0]["item_id"] == "a"
    client.delete("/users/jo")
    assert client.post("/events", json=event).json() == {"added": 0, "duplicates": 0, "skipped": 1}
    assert client.get("/users/cookie/events").status_code == 404
