"""A synthetic shop, imported and trained once for each algorithm, and copied for each test that serves it."""

import shutil
from functools import cache

import pytest

from tests.servers import wait_for
from transrec.core.jobs import JobRequest
from transrec.core.settings import Settings
from transrec.store.files.importer import import_files
from transrec.store.store import Store
from transrec.synthetic import generate_shop

ITEMS = 1200
AT = "2025-01-03T00:00:00Z"
"""Two days after the shop's last event, so that only purchases are still seen."""
QUICK = {
    "hybrid": {"epochs": 3},
    "transrec": {"epochs": 3},
    "rp3beta": {"beta": 0.3, "neighbours": 100},
    "bpr": {"epochs": 1},
    "popular": {},
}
EVERY_SOURCE = pytest.mark.parametrize("algorithm", [None, "rp3beta", "hybrid"])


@cache
def big_shop():
    return generate_shop(users=400, items=ITEMS, events=16_000)


@cache
def catalogue():
    return {row.pop("item_id"): row for row in big_shop().items.to_pylist()}


def train(store, algorithm):
    from transrec_trainer.job import train_now

    return train_now(store, JobRequest(algorithm=algorithm, settings=QUICK[algorithm], force=True))


@cache
def trained_home(root, algorithm):
    home = root / f"site-{algorithm}"
    if algorithm:
        shutil.copytree(trained_home(root, None), home)
    with Store.open(Settings(home=home)) as store:
        if algorithm:
            train(store, algorithm)
        else:
            import_files(store, **big_shop().write(root / "site-files"))
    return home


class Site:
    def __init__(self, client):
        self.client = client
        self.store = client.app.state.store

    def call(self, method, path, **options):
        reply = self.client.request(method, path, **options)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def get(self, path, **query):
        return self.call("GET", path, params={"at": AT} | query)

    def post(self, path, **body):
        return self.call("POST", path, json={"at": AT} | body)

    def page(self, user="u1", **query):
        return self.get(f"/users/{user}/recommendations", **query)

    def list(self, user="u1", **query):
        return ids(self.page(user, **query))

    def scores(self, **body):
        """The exact score of every eligible item, best first."""
        everything, scores, cursor = list(catalogue()), {}, {}
        while True:
            page = self.post("/recommendations", candidates=everything, n=1000, **body, **cursor)
            scores |= {item["item_id"]: item["score"] for item in page["items"]}
            if not page["next_cursor"]:
                return scores
            cursor = {"cursor": page["next_cursor"]}

    def send(self, user, *items, **fields):
        self.call("POST", "/events", json=[{"user_id": user, "item_id": item} | fields for item in items])

    def serves(self, model_id):
        wait_for(lambda: self.page()["model"] == str(model_id), 10)


def ids(page):
    return [item["item_id"] for item in page["items"]]


@pytest.fixture
def algorithm():
    return "hybrid"


@pytest.fixture
def home(tmp_path_factory, settings, algorithm):
    return shutil.copytree(trained_home(tmp_path_factory.getbasetemp(), algorithm), settings.home)


@pytest.fixture
def site(home, connect, settings):
    return Site(connect(settings))
