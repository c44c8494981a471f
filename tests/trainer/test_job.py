"""Whole runs in this process, on the synthetic shop."""

import errno
import time
from dataclasses import replace
from typing import get_args

import numpy as np
import pyarrow.compute as pc
import pytest

from tests.lifecycle import add_model
from transrec.core import model_format
from transrec.core.errors import InvalidInput, TrainingFailed, Unavailable
from transrec.core.events import Event
from transrec.core.jobs import JobRequest
from transrec.core.recipe import AlgorithmName
from transrec.serving.model_files import ModelFiles
from transrec.store.jobs import LeaseLost
from transrec_trainer import job as job_module
from transrec_trainer import plan, progress
from transrec_trainer.algorithm import Progress, Rehearsal
from transrec_trainer.job import carry_out, train_now
from transrec_trainer.linear.rp3beta import RP3beta
from transrec_trainer.registry import ALGORITHMS

UNTUNED = {"beta": 0.3, "neighbours": 100}
GOOD = JobRequest(algorithm="rp3beta", settings=UNTUNED)


@pytest.fixture
def store(store, shop):
    store.events.add(shop.events[:7000].drop_columns("rating"))
    return store


@pytest.fixture
def train(store):
    def run(algorithm=None, **request):
        return train_now(
            store, JobRequest(algorithm=algorithm, **request) if algorithm else GOOD.model_copy(update=request)
        )

    return run


@pytest.fixture
def use(monkeypatch):
    """Makes runs use that algorithm, whatever they ask for."""
    return lambda algorithm: monkeypatch.setattr(job_module, "create", lambda *_: algorithm)


def with_weights(scorer, change):
    weights = scorer.weights.copy()
    weights.data = change(weights.data)
    return replace(scorer, weights=weights)


def test_the_api_knows_the_registrys_names():
    assert set(get_args(AlgorithmName)) == set(ALGORITHMS)


def test_a_run_measures_trains_on_everything_and_goes_live(store, shop, train):
    store.events.add(shop.events[7000:])
    record = train(settings={"beta": 0.2})
    assert record == store.models.live()
    assert (record.events, record.watermark, record.settings["beta"]) == (8000, store.events.last_arrival(), 0.2)
    quality = record.quality
    assert (quality.protocol, quality.k, quality.requests) == ("time", 10, quality.baseline.requests)
    assert quality.ndcg > quality.baseline.ndcg > 0
    model = ModelFiles(store.settings).load(record.folder)
    assert model.ratings is not None and len(model.user_ids) == 0
    assert model.trends.clock == np.nanmax(store.events.interactions().times)
    assert [(job.status, job.model_id) for job in store.jobs.recent()] == [("succeeded", record.id)]


def test_a_log_too_small_says_what_is_needed(open_store, configure, tmp_path):
    store = open_store(configure(home=tmp_path / "small"))
    for events in ([], [Event(user_id=str(user), item_id=str(user % 7)) for user in range(60)]):
        store.events.add(events)
        with pytest.raises(InvalidInput, match=rf"at least 50 events.*there are {len(events)} events.*0 such users"):
            train_now(store, JobRequest(algorithm="popular"))
    assert "too small" in store.jobs.recent()[0].error


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    ("new_events", "basis"), [(0, "held out from both"), (60, "held out from both"), (1000, "neither had trained on")]
)
def test_the_gate_keeps_out_a_clearly_worse_model(open_store, settings, shop, timed, new_events, basis):
    store, events = open_store(settings), shop.events.drop_columns("rating")
    if not timed:
        events = events.filter(pc.equal(events["type"], "view")).drop_columns("timestamp")
    known = len(events) - 1000
    store.events.add(events[:known])
    good = train_now(store, GOOD)
    store.events.add(events[known : known + new_events])

    worse = train_now(store, JobRequest(algorithm="popular"))
    assert (worse.status, store.models.live_id()) == ("rejected", good.id)
    assert "Clearly worse" in worse.reason and basis in worse.reason
    assert train_now(store, GOOD).status == "live"


def test_force_and_standby_overrule_the_gate(train):
    train()
    assert train(standby=True).status == "standby"
    forced = train("popular", force=True)
    assert forced.status == "live" and "Clearly worse" in forced.reason


def test_weights_that_are_not_finite_publish_nothing(store, train, use):
    class Diverging(RP3beta):
        def rehearse(self, holdout, training):
            scorer = super().rehearse(holdout, training).scorer
            return Rehearsal(scorer, lambda: with_weights(scorer, lambda data: data * np.nan))

    use(Diverging(**UNTUNED))
    with pytest.raises(TrainingFailed, match="not finite"):
        train(force=True)
    assert store.models.all() == ModelFiles(store.settings).folders() == []
    assert "not finite" in store.jobs.recent()[0].error


def test_a_model_that_breaks_after_its_rehearsal_is_rejected(train, use):
    class Collapsing(RP3beta):
        def rehearse(self, holdout, training):
            scorer = super().rehearse(holdout, training).scorer
            return Rehearsal(scorer, lambda: with_weights(scorer, np.zeros_like))

    use(Collapsing(**UNTUNED))
    record = train()
    assert record.status == "rejected" and record.reason.startswith("Broken")


def test_a_broken_live_model_is_replaced(store, train):
    ModelFiles(store.settings).delete(train().folder)
    assert train("popular").status == "live"


def test_a_full_disk_leaves_the_live_model_and_no_half_written_one(store, train, monkeypatch):
    live, write = train(), model_format.write

    def run_out_of_space(value, kinds, put):
        def put_some(name, content):
            if name == model_format.MANIFEST:
                raise OSError(errno.ENOSPC, "No space left on device")
            put(name, content)

        write(value, kinds, put_some)

    monkeypatch.setattr(model_format, "write", run_out_of_space)
    with pytest.raises(Unavailable):
        train()
    assert store.models.all() == [live] and ModelFiles(store.settings).folders() == [live.folder]
    assert "No space left" in store.jobs.recent()[0].error


def test_warm_starts_are_judged_on_unseen_events_and_their_chain_is_reset(store, shop, train, use, monkeypatch):
    parents = []

    class Warm(RP3beta):
        def can_start_from(self, parent):
            return True

        def rehearse(self, holdout, training):
            parents.append(training.parent)
            if training.parent:
                assert holdout.log.arrivals[holdout.held].min() > training.parent.watermark
            return super().rehearse(holdout, training)

    starts = iter(range(7000, 8000, 200))

    def retrain(**request):
        store.events.add(shop.events.slice(next(starts), 200).drop_columns("rating"))
        record = train(force=True, **request)
        assert (record.parent_id is None) == (parents[-1] is None)
        return record.warm_starts

    use(Warm(**UNTUNED))
    monkeypatch.setattr(plan, "MAX_WARM_STARTS", 2)
    assert [train().warm_starts, train().warm_starts] == [0, 0]  # with no new events there is nothing to judge on
    assert [retrain(), retrain(), retrain(), retrain(from_scratch=True)] == [1, 2, 0, 0]
    store.users.erase("u1")
    assert retrain() == 0


def test_an_erased_user_is_not_in_later_models(store, train):
    def users_of(record):
        return ModelFiles(store.settings).load(record.folder).user_ids.ids

    first = train("bpr", settings={"epochs": 1}, force=True)
    user = users_of(first)[0]
    store.users.erase(user)
    second = train("bpr", settings={"epochs": 1}, force=True)
    assert user not in users_of(second) and second.events < first.events
    assert second.curve


def test_the_fit_gets_what_is_left_of_the_time_budget(train, use):
    budgets = []

    class Timed(RP3beta):
        minutes: float = 10

        def rehearse(self, holdout, training):
            budgets.append(self.minutes)
            return super().rehearse(holdout, training)

    use(Timed(**UNTUNED))
    assert train().settings["minutes"] == 10
    assert 8 < budgets[0] < 9


def test_progress_is_shown_live_and_a_cancelled_run_stops(store, monkeypatch):
    class Canceller(Progress):
        def report(self, stage, done, **figures):
            while stage == "measuring" and store.jobs.get(1).stage != stage:
                time.sleep(0.01)
            if stage == "measuring":
                store.jobs.cancel(1)

    monkeypatch.setattr(progress, "BEAT_SECONDS", 0.01)
    with pytest.raises(LeaseLost):
        train_now(store, JobRequest(algorithm="popular"), watcher=Canceller())
    assert store.models.all() == [] and store.jobs.get(1).status == "cancelled"


def test_an_automatic_run_does_not_undo_a_change_made_meanwhile(store):
    class Operator(Progress):
        def report(self, stage, done, **figures):
            if stage == "exporting":
                add_model(store)

    store.jobs.queue(JobRequest(algorithm="popular"), 0, "schedule")
    assert carry_out(store, store.jobs.claim(), watcher=Operator()).status == "standby"
