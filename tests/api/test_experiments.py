import random

import pytest

from tests.lifecycle import add_model
from tests.servers import wait_for
from transrec.serving.model_files import ModelFiles


@pytest.fixture
def store(store, shop):
    store.events.add(shop.events[:2000])
    add_model(store)
    add_model(store, "standby", algorithm="slim")
    return store


def start(client, *arms):
    assert client.post("/experiments", json={"name": "trial", "arms": list(arms)}).status_code == 201
    wait_for(lambda: listed(client, "first").get("experiment"), 5)


def listed(client, user):
    return client.get(f"/users/{user}/recommendations?n=3").json()


def report_on(client, users, query=""):
    def complete():
        report = client.get(f"/experiments/trial/report{query}").json()
        return sum(arm["users"] for arm in report["arms"]) == users and report

    return wait_for(complete, 10)


def test_a_planted_lift_is_found_through_the_api(store, client):
    start(client, {"name": "old", "model": "1"}, {"name": "new", "algorithm": "slim"})
    chance, purchases = random.Random(0), []
    for user in range(300):
        answer = listed(client, user)
        arm = answer["experiment"]["arm"]
        assert answer["model"] == {"old": "1", "new": "2"}[arm]
        if chance.random() < {"old": 0.2, "new": 0.5}[arm]:
            event = {"user_id": user, "item_id": answer["items"][0]["item_id"], "type": "purchase", "value": 10}
            purchases.append(event | ({"recommendation_id": answer["recommendation_id"]} if user % 2 else {}))
    client.post("/events", json=purchases).raise_for_status()

    report = report_on(client, 301)
    old, new = report["arms"]
    assert (report["counting"], report["warnings"]) == ("credited", [])
    assert old["events"] + new["events"] == len(purchases) and new["value"] == pytest.approx(10 * new["rate"])
    assert 0 < new["rate_lift"]["low"] < 1.5 < new["rate_lift"]["high"]

    assert client.post("/experiments/trial/stop").json()["stopped_at"]
    wait_for(lambda: not listed(client, "first").get("experiment"), 5)
    assert client.delete("/experiments/trial").status_code == 204
    assert client.get("/experiments").json() == []


def test_a_control_is_credited_only_with_its_own_list(store, client):
    start(client, {"name": "own", "control": True}, {"name": "live"})
    answers = {user: listed(client, user) for user in range(10)}
    control = next(user for user, answer in answers.items() if answer["experiment"]["control"])
    other = next(user for user, answer in answers.items() if not answer["experiment"]["control"])
    assert client.post("/experiments/trial/lists", json={"user_id": other, "item_ids": ["own"]}).status_code == 409
    assert client.post("/experiments/trial/lists", json={"user_id": control, "item_ids": ["own"]}).status_code == 200
    bought = ["own", answers[control]["items"][0]["item_id"]]
    client.post("/events", json=[{"user_id": control, "item_id": item, "type": "purchase"} for item in bought])
    assert report_on(client, 11)["arms"][0]["events"] == 2
    assert report_on(client, 11, "?counting=credited")["arms"][0]["events"] == 1


@pytest.mark.parametrize(
    ("arm", "status", "named"),
    [
        ({"name": "b", "model": 9}, 409, "arms[1]: there is no model 9"),
        ({"name": "b", "algorithm": "ease"}, 409, "there is no ease model"),
        ({"name": "b", "model": 1, "control": True}, 422, "only one of"),
        ({"name": "a"}, 422, "a name of its own"),
    ],
)
def test_a_bad_arm_is_named(store, client, arm, status, named):
    reply = client.post("/experiments", json={"name": "trial", "arms": [{"name": "a"}, arm]})
    assert reply.status_code == status and named in reply.json()["detail"]


def test_an_arm_whose_model_is_broken_enrols_no_one(settings, store, client):
    ModelFiles(settings).delete(store.models.get(2).folder)
    arms = [{"name": "live"}, {"name": "broken", "model": "2"}]
    client.post("/experiments", json={"name": "trial", "arms": arms}).raise_for_status()
    wait_for(lambda: any("experiment" in listed(client, user) for user in range(10)), 5)
    answers = [listed(client, user) for user in range(10)]
    assert {answer["model"] for answer in answers} == {"1"}
    assert {answer.get("experiment", {}).get("arm") for answer in answers} == {"live", None}
