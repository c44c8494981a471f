import threading
from datetime import UTC, datetime, timedelta

import pytest

from tests.lifecycle import add_model
from transrec.core.errors import Unavailable
from transrec.core.events import Event
from transrec.core.experiments import Arm, Design
from transrec.core.recipe import Recipe
from transrec_trainer import worker
from transrec_trainer.housekeeping import tidy
from transrec_trainer.schedule import queue_if_due


@pytest.fixture
def post(store):
    def add(count):
        first = store.events.last_arrival()
        store.events.add([Event(user_id=str(first + number), item_id="x") for number in range(count)])

    return add


@pytest.fixture
def due(store):
    """What the schedule queues after so many hours. Each such job then fails."""

    def check(hours=0):
        for _ in range(2):
            queue_if_due(store, datetime.now(UTC) + timedelta(hours=hours))
        jobs = list(iter(store.jobs.claim, None))
        for job in jobs:
            store.jobs.fail(job, "For the test.")
        return jobs

    return check


def triggers(jobs):
    return [job.trigger for job in jobs]


def test_the_first_model_is_tried_once_there_are_events_and_not_over_and_over(post, due):
    post(49)
    assert due() == []
    post(1)
    assert triggers(due()) == ["no_model"]
    post(1)
    assert due() == []
    post(10)
    assert triggers(due()) == triggers(due(hours=2)) == ["no_model"]


def test_retraining_follows_new_events_and_the_clock(store, post, due):
    recipe = Recipe(algorithm="slim", settings={"l1": 2})
    add_model(store, recipe=recipe)
    assert due(hours=100) == []  # nothing has changed
    post(999)
    assert due(hours=23) == []
    (job,) = due(hours=25)
    assert (job.trigger, job.request.recipe) == ("schedule", recipe)
    post(999)
    assert due() == []  # counted from that try
    post(1)
    assert triggers(due()) == ["new_events"]
    assert due() == []
    assert triggers(due(hours=2)) == ["new_events"]  # it failed, so it is tried again


def test_a_rejected_model_is_not_trained_again_at_once(store, post, due):
    add_model(store)
    post(1000)
    add_model(store, "rejected")
    assert due(hours=2) == []


def test_an_erasure_brings_a_new_model_even_with_no_new_events(store, post, due):
    post(1)
    add_model(store)
    store.users.erase("0")
    assert triggers(due(hours=25)) == ["schedule"]


def test_algorithms_in_an_experiment_are_retrained_on_standby(store, post, due):
    add_model(store, algorithm="hybrid")
    add_model(store, "standby", algorithm="slim", recipe=Recipe(algorithm="slim", settings={"l1": 2}))
    arms = [Arm(name="a", algorithm="hybrid"), Arm(name="b", algorithm="slim")]
    store.experiments.start(Design(name="x", arms=arms))
    post(1000)
    asked = [(job.request.algorithm, job.request.settings, job.request.standby) for job in due()]
    assert asked == [(None, {}, False), ("slim", {"l1": 2}, True)]


def test_the_worker_waits_out_a_database_outage(store, monkeypatch):
    stop, outcomes = threading.Event(), iter([Unavailable("The database is down.")] * 2)

    def claim():
        if outage := next(outcomes, None):
            raise outage
        stop.set()

    monkeypatch.setattr(store.jobs, "claim", claim)
    monkeypatch.setattr(worker, "POLL_SECONDS", 0)
    worker.Worker(store).run(stop)
    assert stop.is_set()


def test_tidying_applies_the_retention_period(store, open_store, configure):
    now = datetime.now(UTC)
    store.events.add([Event(user_id="u", item_id="x", timestamp=now - timedelta(days=age)) for age in (1, 40)])
    tidy(open_store(configure(retention_days=30)))
    assert store.events.count() == 1
