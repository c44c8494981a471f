"""Saves this release's formats for later releases to open: `python -m tests.stored.make`.

The archive holds a synthetic SQLite store, a small model of every algorithm, and the answers that they gave.
Once a version is released, its archive never changes.
"""

import json
import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi.testclient import TestClient

from transrec.api.app import create_app
from transrec.core.jobs import JobRequest
from transrec.core.settings import Settings
from transrec.store.files.importer import import_files
from transrec.store.store import Store
from transrec.synthetic import generate_shop
from transrec_trainer.job import train_now
from transrec_trainer.registry import ALGORITHMS, algorithm_class

EXPERIMENT = {"name": "ab", "arms": [{"name": "a", "model": "1"}, {"name": "b", "control": True}]}
SMALL = {"epochs": 2, "dim": 8}
RECORDS = ["/users/u1/events", "/users/u2/events", "/users/u2", "/items/i3", "/items/new", "/jobs/1", "/experiments/ab"]
LISTS = [f"/users/{user}/recommendations?n=1000&at=2025-01-02T00:00:00Z" for user in ("u1", "stranger")]


def connect(home):
    settings = Settings(home=home, admin_key="stored")
    return TestClient(create_app(settings), headers={"Authorization": "Bearer stored"})


def records(home):
    with connect(home) as client:
        return {path: client.get(path).raise_for_status().json() for path in RECORDS}


def scores(home, model_id):
    with Store.open(Settings(home=home)) as store:
        store.models.promote(model_id)
    with connect(home) as client:
        lists = [client.get(path).raise_for_status().json() for path in LISTS]
    assert lists[0]["model"] == str(model_id)
    return [{row["item_id"]: row["score"] for row in answer["items"]} for answer in lists]


def fill(home, scratch):
    with Store.open(Settings(home=home, keep_models=100)) as store:
        import_files(store, **generate_shop(users=80, items=50, events=1500).write(scratch))
        models = {}
        for name in ALGORITHMS:
            settings = {key: value for key, value in SMALL.items() if key in algorithm_class(name).model_fields}
            request = JobRequest(algorithm=name, settings=settings, force=True, from_scratch=True)
            models[name] = train_now(store, request, "cpu").id
    event = {"user_id": "u2", "item_id": "é/1", "timestamp": "2025-01-01T00:00:00Z", "type": "cart", "rating": 4}
    event |= {"value": 2.5, "context": {"device": "phone"}, "event_id": "e1", "recommendation_id": "r1"}
    with connect(home) as client:
        for method, path, body in [
            ("POST", "/events", event),
            ("PUT", "/items/new", {"attributes": {"title": "Tea", "price": 2.5, "tags": ["a"], "in_stock": True}}),
            ("PATCH", "/items/i3", {"hidden": True}),
            ("POST", "/users/u2/merge", {"from": "u3"}),
            ("DELETE", "/users/u4", None),
            ("POST", "/experiments", EXPERIMENT),
            ("POST", "/experiments/ab/stop", None),
        ]:
            client.request(method, path, json=body).raise_for_status()
    return models


def main():
    with TemporaryDirectory() as scratch:
        home = Path(scratch, "home")
        models = fill(home, Path(scratch))
        answers = {"records": records(home), "models": {id_: scores(home, id_) for id_ in models.values()}}
        (home / "answers.json").write_text(json.dumps(answers))
        print(shutil.make_archive(str(Path(__file__).with_name(version("transrec"))), "zip", home))


if __name__ == "__main__":
    main()
