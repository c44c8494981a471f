"""Real workers that are killed, stopped and doubled while a real API takes traffic."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.faults.traffic import Traffic
from tests.servers import TRANSREC, Server, environment, wait_for
from transrec.core.jobs import JobRequest
from transrec.serving.model_files import ModelFiles

TRAINING, EXPORT = "/popular.", "manifest.json"
"""Files that a job opens once it has read the events, and once it has written all its arrays."""


class Worker(Server):
    def __init__(self, settings, stall_at=None):
        super().__init__()
        self.command, self.marker = [*TRANSREC, "worker"], self.folder / "stalled"
        self.options = {"env": environment(settings)}
        if stall_at:
            path = str(Path(__file__).with_name("stall"))
            self.options["env"] |= {"PYTHONPATH": path, "STALL_AT": stall_at, "STALL_MARKER": str(self.marker)}

    def answers(self):
        return "taking jobs" in self.output

    def stalled_child(self):
        wait_for(self.marker.exists)
        return psutil.Process(int(self.marker.read_text()))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def settings(configure, postgres_url):
    return configure(database_url=postgres_url, auto_train=False, job_lease_seconds=2)


@pytest.fixture
def store(store, shop):
    store.events.add(shop.events.drop_columns("rating"))
    return store


@pytest.fixture
def work(cleanup, settings):
    return lambda settings=settings, **options: cleanup.enter_context(Worker(settings, **options))


def ended(store, job_id):
    wait_for(lambda: store.jobs.get(job_id).finished_at)
    return store.jobs.get(job_id)


def test_a_trainer_killed_in_training_and_then_in_export_loses_its_job_to_another(settings, store, serve, work):
    job = store.jobs.queue(JobRequest(algorithm="rp3beta"), 0)
    service, files = serve(settings), ModelFiles(settings)
    with Traffic(service) as traffic:
        for stage in (TRAINING, EXPORT):
            worker = work(stall_at=stage)
            child = worker.stalled_child()
            worker.kill()
            wait_for(lambda child=child: is_gone(child))
        assert len(files.folders()) == 1 and store.models.all() == []
        assert set(traffic.models) == {None}

        work()
        job = ended(store, job.id)
        assert (job.status, job.attempts) == ("succeeded", 3)
        traffic.sees(traffic.models, str(job.model_id), 5)
    assert set(traffic.lists) == set(traffic.writes) == {200}
    traffic.check_stored_once(store)
    wait_for(lambda: files.folders() == [store.models.live().folder])


def test_two_trainers_run_each_job_once(settings, store, serve, work):
    workers = [work(), work()]
    with Traffic(serve(settings)) as traffic:
        jobs = [store.jobs.queue(JobRequest(algorithm="popular", force=True), 0) for _ in range(2)]
        misspelt = store.jobs.queue(JobRequest(algorithm="popular", settings={"sead": 1}), 0)
        jobs = [ended(store, job.id) for job in jobs]
    assert [(job.status, job.attempts) for job in jobs] == [("succeeded", 1)] * 2
    assert sorted(job.model_id for job in jobs) == sorted(model.id for model in store.models.all())
    assert "no setting 'sead'. Try seed" in ended(store, misspelt.id).error
    started = [worker.output.count("Job started") for worker in workers]
    assert sum(started) == 3 and min(started) > 0
    assert set(traffic.lists) == set(traffic.writes) == {200}
    traffic.check_stored_once(store)


def test_a_worker_trains_by_itself_survives_its_child_and_hands_back_on_sigterm(settings, store, work):
    worker = work(settings.model_copy(update={"auto_train": True, "algorithm": "popular"}), stall_at=EXPORT)
    child = worker.stalled_child()
    worker.marker.unlink()
    os.kill(child.pid, signal.SIGKILL)
    child = worker.stalled_child()
    assert worker.stop() == 0 and is_gone(child)
    (job,) = store.jobs.recent()
    assert (job.trigger, job.status, job.attempts) == ("no_model", "queued", 1)
    assert "memory" in job.error
