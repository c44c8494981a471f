from tests.lifecycle import add_model
from tests.servers import wait_for
from transrec.serving.model_files import ModelFiles


def test_quality_is_the_live_models(client, store):
    assert "No model is live" in client.get("/metrics/quality").json()["detail"]
    add_model(store)
    add_model(store, "rejected")
    quality = client.get("/metrics/quality").json()
    assert (quality["model"], quality["k"], quality["protocol"]) == ("1", 10, "time")
    assert {"hr", "ndcg", "arhr", "recall", "coverage"} <= quality.keys() & quality["baseline"].keys()


def test_another_replica_follows_a_promotion_and_a_rollback(client, connect, settings, store, shop):
    def served():
        return replica.get("/users/u1/recommendations").json()["model"]

    store.events.add(shop.events[:200])
    add_model(store)
    add_model(store, "rejected")
    replica = connect(settings)
    assert served() == "1"
    assert client.post("/models/2/promote").json()["status"] == "live"
    wait_for(lambda: served() == "2", 5)
    assert client.post("/models/rollback").json()["id"] == "1"
    wait_for(lambda: served() == "1", 5)
    assert [model["status"] for model in client.get("/models").json()] == ["rolled_back", "live"]
    assert client.post("/models/rollback").status_code == 409
    assert client.get("/models/3").status_code == client.post("/models/3/promote").status_code == 404


def test_a_model_with_broken_files_cannot_be_made_live(client, settings, store):
    first, second = add_model(store), add_model(store)
    ModelFiles(settings).delete(store.models.get(first).folder)
    for path in (f"/models/{first}/promote", "/models/rollback"):
        reply = client.post(path)
        assert reply.status_code == 409 and "missing" in reply.json()["detail"]
    assert store.models.live_id() == second


def test_a_rollback_refuses_a_field_that_it_would_ignore(client, store):
    _, second = add_model(store), add_model(store)
    reply = client.post("/models/rollback", json={"to": 3})
    assert (reply.status_code, reply.json().get("detail")) == (422, "to: unknown field.")
    assert store.models.live_id() == second
    assert client.post("/models/rollback", json={}).json()["id"] == "1"
