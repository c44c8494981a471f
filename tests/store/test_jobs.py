from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lifecycle import LIVE, add_model, run_report
from transrec.core.errors import Conflict, NotFound
from transrec.core.jobs import JobRequest
from transrec.store import jobs as jobs_module
from transrec.store.jobs import MAX_ATTEMPTS, MAX_QUEUED, LeaseLost


@pytest.fixture
def jobs(any_store):
    return any_store.jobs


def test_the_queue_is_bounded_and_each_job_is_claimed_once(jobs):
    queued = [jobs.queue(JobRequest(), 0).id for _ in range(MAX_QUEUED)]
    with pytest.raises(Conflict, match="queued already"):
        jobs.queue(JobRequest(), 0)
    assert jobs.claim().id == queued[0]
    with ThreadPoolExecutor(4) as pool:
        claimed = pool.map(lambda _: [job.id for job in iter(jobs.claim, None)], range(4))
    assert sorted(job_id for some in claimed for job_id in some) == queued[1:]
    assert jobs.counts() == {"queued": 0, "running": MAX_QUEUED, "succeeded": 0, "failed": 0, "cancelled": 0}


def test_a_trainer_given_up_for_dead_cannot_publish(any_store, jobs):
    jobs.queue(JobRequest(), 0)
    first = jobs.claim()
    jobs.recover(lease_seconds=60)
    assert jobs.claim() is None
    jobs.recover(lease_seconds=0)
    second = jobs.claim()
    with pytest.raises(LeaseLost):
        jobs.succeed(first, run_report(), None, LIVE)
    assert any_store.models.all() == []

    jobs.beat(second, stage="fitting", progress=0.5)
    assert (jobs.get(second.id).stage, jobs.get(second.id).progress) == ("fitting", 0.5)
    assert jobs.abandoned([first.lease, second.lease, "another-installations"]) == [first.lease]
    model_id = jobs.succeed(second, run_report(), None, LIVE)
    done = jobs.get(second.id)
    assert (done.status, done.attempts, done.model_id, done.error) == ("succeeded", 2, model_id, None)
    assert jobs.abandoned([first.lease, second.lease]) == [first.lease]


def test_a_job_that_keeps_dying_fails_but_a_shutdown_is_not_held_against_it(jobs):
    job_id = jobs.queue(JobRequest(), 0).id
    jobs.release(jobs.claim())
    for _ in range(MAX_ATTEMPTS):
        jobs.retry(jobs.claim(), "Killed.")
    assert jobs.claim() is None
    assert (jobs.get(job_id).status, jobs.get(job_id).error) == ("failed", "Killed.")


def test_no_worker_takes_over_a_command(jobs):
    job = jobs.start(JobRequest(), 0)
    jobs.recover(lease_seconds=0)
    assert jobs.get(job.id).status == "failed"


def test_cancelling(any_store, jobs):
    jobs.queue(JobRequest(), 0)
    job = jobs.claim()
    assert jobs.cancel(job.id).status == "cancelled"
    with pytest.raises(LeaseLost):
        jobs.beat(job)
    add_model(any_store)
    with pytest.raises(Conflict, match="succeeded already"):
        jobs.cancel(job.id + 1)
    with pytest.raises(NotFound):
        jobs.cancel(99)


def test_one_occasion_queues_one_job_and_old_records_go(jobs, monkeypatch):
    waiting = jobs.queue(JobRequest(), 0, "schedule", "after 0")
    with pytest.raises(Conflict):
        jobs.queue(JobRequest(), 0, "schedule", "after 0")
    ended = [jobs.cancel(jobs.queue(JobRequest(), 0).id).id for _ in range(4)]
    monkeypatch.setattr(jobs_module, "KEPT", 2)
    jobs.prune()
    assert [job.id for job in jobs.recent()] == [ended[3], ended[2], waiting.id]
