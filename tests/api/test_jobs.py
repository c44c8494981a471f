import pytest

from transrec_trainer.job import carry_out


def test_a_job_is_queued_followed_and_cancelled(client, store, shop):
    store.events.add(shop.events.drop_columns("rating"))
    queued = client.post("/jobs", json={"algorithm": "popular", "settings": {"seed": 3}})
    assert (queued.status_code, queued.json()["status"]) == (202, "queued")
    claimed = store.jobs.claim()
    assert claimed.lease not in client.get("/jobs/1").text
    carry_out(store, claimed)
    job = client.get("/jobs/1").json()
    assert (job["status"], job["progress"]) == ("succeeded", 1)
    assert client.get(f"/models/{job['model_id']}").json()["settings"]["seed"] == 3

    assert client.post("/jobs").json()["request"]["algorithm"] is None
    assert client.post("/jobs/2/cancel").json()["status"] == "cancelled"
    assert [job["id"] for job in client.get("/jobs").json()] == [2, 1]
    assert client.get("/jobs/3").status_code == 404


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"algorithm": "os:system"}, "algorithm: Input should be 'hybrid'"),
        ({"settings": {"similarity": "os.system"}}, "settings.similarity: give a number"),
        ({"settings": {"start": "/etc/passwd"}}, "settings.start"),
        ({"settings": {"start": ["x"]}}, "settings.start"),
        ({"settings": {"__class__": 1}}, "settings.__class__"),
        ({"device": "cuda"}, "device: unknown field"),
        ({"force": True, "standby": True}, "Choose one"),
    ],
)
def test_a_job_cannot_name_code_or_paths(client, body, named):
    reply = client.post("/jobs", json=body)
    assert reply.status_code == 422 and named in reply.json()["detail"]
    assert client.get("/jobs").json() == []
