"""What every algorithm of the registry owes its users, checked through a real run and the HTTP routes.

The log is synthetic. Each user likes six items of one taste and dislikes two of others, so the four items
left of their taste are the planted answer.
"""

from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from fastapi.testclient import TestClient
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from tests.servers import bearer
from transrec.api.app import create_app
from transrec.core.errors import TrainingFailed
from transrec.core.history import History
from transrec.core.interactions import Interactions
from transrec.core.jobs import JobRequest
from transrec.core.profile import Profile
from transrec.core.settings import Settings
from transrec.serving.model import Model
from transrec.serving.model_files import ModelFiles
from transrec.store.store import Store
from transrec_trainer.algorithm import Algorithm, Rehearsal, Training
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.job import train_now
from transrec_trainer.registry import ALGORITHMS, algorithm_class, create

USERS, TASTES, TASTE_SIZE, LIKES, DISLIKES = 200, 4, 10, 6, 2
ITEMS, ANSWERS = TASTES * TASTE_SIZE, TASTE_SIZE - LIKES

CANNOT = {
    "popular": {"personalise", "read a session"},
    "biased-mf": {"read a session"},  # a session has no ratings
}
"""What an algorithm cannot do. The tests hold it to that too, so an entry cannot outlive its reason."""

QUICK = {}
"""Settings that save time on so small a log."""


@cache
def planted_events():
    random, rows = np.random.default_rng(0), []
    for user in range(USERS):
        own = np.arange(ITEMS) // TASTE_SIZE == user % TASTES
        liked, disliked = (random.permutation(np.flatnonzero(which)) for which in (own, ~own))
        rows += [(f"u{user}", f"i{item}", "purchase", 5.0) for item in liked[:LIKES]]
        rows += [(f"u{user}", f"i{item}", "dislike", 1.0) for item in disliked[:DISLIKES]]
    shuffled = zip(*(rows[row] for row in random.permutation(len(rows))), strict=True)
    columns = dict(zip(("user_id", "item_id", "type", "rating"), shuffled, strict=True))
    seconds = 1_700_000_000 + 600 * np.arange(len(rows))
    return pa.table(columns | {"timestamp": pa.array(seconds * 10**6, pa.timestamp("us", "UTC"))})


def events_of(user_id):
    return [event for event in planted_events().to_pylist() if event["user_id"] == user_id]


@dataclass
class Served:
    algorithm: Algorithm
    store: Store
    log: Interactions
    model: Model  # as loaded from its files
    client: TestClient

    def can(self, ability):
        return ability not in CANNOT.get(self.algorithm.name, ())

    def get(self, path, **query):
        reply = self.client.get(path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def train(self):
        return train(self.store, self.algorithm.name)


def train(store, name):
    return train_now(store, JobRequest(algorithm=name, settings=QUICK.get(name, {}), force=True), "cpu")


@pytest.fixture(scope="module", params=ALGORITHMS)
def served(request, tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"), admin_key="admin-key-for-tests")
    with Store.open(settings) as store:
        store.events.add(planted_events())
        model = ModelFiles(settings).load(train(store, request.param).folder)
        with TestClient(
            create_app(settings), base_url="http://127.0.0.1", headers=bearer(settings.admin_key)
        ) as client:
            algorithm = create(request.param, QUICK.get(request.param))
            yield Served(algorithm, store, store.events.interactions(), model, client)


def finds_the_taste(lists):
    """Whether the lists hold mostly the tastes of users 0, 1, 2 and so on. Chance gives an eighth."""
    own = [int(row["item_id"][1:]) // TASTE_SIZE == n % TASTES for n, one in enumerate(lists) for row in one["items"]]
    return bool(np.mean(own) > 0.75)


def all_scores(scorer, profile):
    return scorer.score(scorer.encode(profile), np.arange(ITEMS, dtype=np.int32))


def test_the_planted_answers_are_found(served):
    lists = [served.get(f"/users/u{user}/recommendations", n=ANSWERS) for user in range(20)]
    assert finds_the_taste(lists) == served.can("personalise")


def test_a_user_who_came_after_training_gets_their_taste(served):
    for taste in range(TASTES):
        events = [event | {"user_id": f"new{taste}", "timestamp": None} for event in events_of(f"u{taste}")]
        served.client.post("/events", json=events).raise_for_status()
    lists = [served.get(f"/users/new{taste}/recommendations", n=ANSWERS) for taste in range(TASTES)]
    assert finds_the_taste(lists) == served.can("personalise")


def test_an_anonymous_session_gets_its_taste(served):
    sessions = [[f"i{taste * TASTE_SIZE + place}" for place in range(LIKES)] for taste in range(TASTES)]
    lists = [served.client.post("/recommendations", json={"history": one, "n": ANSWERS}).json() for one in sessions]
    assert finds_the_taste(lists) == served.can("read a session")


def test_an_unknown_user_gets_a_full_list(served):
    assert len(served.get("/users/nobody/recommendations", n=10)["items"]) == 10


def test_n_above_the_catalogue_gives_every_unseen_item_once_and_best_first(served):
    listed = served.get("/users/u0/recommendations", n=1000)["items"]
    seen = {event["item_id"] for event in events_of("u0")}
    assert sorted(row["item_id"] for row in listed) == sorted({f"i{item}" for item in range(ITEMS)} - seen)
    assert (np.diff([row["score"] for row in listed]) <= 0).all()


def test_an_explanation_adds_up_to_the_score_in_the_list(served):
    listed = served.get("/users/u1/recommendations", n=ITEMS)["items"]
    for row in (listed[0], listed[-1]):
        explained = served.get("/explain", user_id="u1", item_id=row["item_id"])
        assert explained["score"] == pytest.approx(row["score"], abs=1e-4)
        assert sum(explained["parts"].values()) == pytest.approx(row["score"], abs=1e-4)


@pytest.mark.parametrize("history", ["empty", "only a dislike", "every item many times"])
def test_any_history_gives_finite_float32_scores(served, history):
    events = History.of({"empty": [], "only a dislike": [0]}.get(history, list(range(ITEMS)) * 50))
    events.interest[:1] = 0
    scores = all_scores(served.model.scorer, Profile(events, served.model.trends))
    assert (scores.shape, scores.dtype) == ((ITEMS,), np.float32)
    assert np.isfinite(scores).all()


def test_an_items_score_does_not_depend_on_the_others_asked_for(served):
    scorer, profile = served.model.scorer, Profile(served.log.history(0), served.model.trends, row=0)
    rows = np.array([7, 3, 7, 39], np.int32)
    assert scorer.score(scorer.encode(profile), rows) == pytest.approx(all_scores(scorer, profile)[rows], abs=1e-5)


def test_the_same_seed_gives_the_model_that_was_saved_and_loaded(served):
    again = served.algorithm.rehearse(hold_out(served.log, served.algorithm.seed), Training()).finish()
    for user in range(10):
        profile = Profile(served.log.history(user), served.model.trends, row=user)
        assert_array_equal(all_scores(again, profile), all_scores(served.model.scorer, profile))


def spoilt(value):
    """The value with every weight made NaN."""
    if isinstance(value, np.ndarray | csr_array):
        return value * np.nan if value.dtype.kind == "f" else value
    if is_dataclass(value):
        return replace(value, **{one.name: spoilt(getattr(value, one.name)) for one in fields(value) if one.init})
    return value


def test_weights_that_are_not_finite_fail_the_run_and_publish_nothing(served, monkeypatch):
    good = served.model.scorer
    monkeypatch.setattr(type(served.algorithm), "rehearse", lambda *_: Rehearsal(good, lambda: spoilt(good)))
    with pytest.raises(TrainingFailed, match="not finite"):
        served.train()
    assert [record.id for record in served.store.models.all()] == [served.store.models.live_id()]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_manual_names_the_algorithm_and_each_of_its_settings(name):
    page = (Path(__file__).parents[2] / "docs/algorithms.md").read_text()
    assert [word for word in (name, *algorithm_class(name).model_fields) if f"`{word}`" not in page] == []
