"""Takes jobs from the database. Each runs in a child process, so its memory is returned and its crash is survived."""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from threading import Event

import structlog

from transrec.core.errors import TransrecError, Unavailable
from transrec.core.jobs import Job
from transrec.core.settings import Settings
from transrec.store.jobs import LeaseLost
from transrec.store.store import Store
from transrec_trainer.housekeeping import tidy
from transrec_trainer.schedule import queue_if_due

POLL_SECONDS = 1.0
TIDY_SECONDS = 3600

logger = structlog.get_logger()


class Worker:
    def __init__(self, store: Store, device: str = "auto") -> None:
        self._store, self._device = store, device
        self._tidy_at = 0.0

    def run(self, stop: Event) -> None:
        """Work until `stop` is set. A job that is running then goes back to the queue."""
        logger.info("The worker is taking jobs")
        trouble = None
        while not stop.is_set():
            try:
                if job := self._next_job():
                    self._supervise(job, stop)
                    continue
                trouble = None
            except TransrecError as error:
                if str(error) != trouble:
                    logger.warning("The worker is waiting", error=str(error))
                trouble = str(error)
            stop.wait(POLL_SECONDS)

    def _next_job(self) -> Job | None:
        store = self._store
        if time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + TIDY_SECONDS
            tidy(store)
        store.jobs.recover(store.settings.job_lease_seconds)
        if store.settings.auto_train:
            queue_if_due(store)
        return store.jobs.claim()

    def _supervise(self, job: Job, stop: Event) -> None:
        logger.info("Job started", job=job.id, trigger=job.trigger, attempt=job.attempts)
        jobs, beat_every = self._store.jobs, self._store.settings.job_lease_seconds / 6
        child, beat_at = _spawn(self._store.settings, job, self._device), time.monotonic()
        try:
            while child.poll() is None and not stop.wait(0.1):
                if time.monotonic() >= beat_at + beat_every:
                    beat_at = time.monotonic()
                    if not self._still_wanted(job):
                        break
        finally:
            status = child.poll()
            _end(child)
        with suppress(LeaseLost):  # the usual case: the child has recorded its own end
            if stop.is_set():
                jobs.release(job)
            else:
                jobs.retry(job, _cause_of_death(status))
        ended = jobs.get(job.id)
        logger.info("Job ended", job=job.id, status=ended.status, model=ended.model_id, error=ended.error)

    def _still_wanted(self, job: Job) -> bool:
        """Beat for the child too: compiled code can hold up its own heartbeat for minutes."""
        with suppress(Unavailable):
            try:
                self._store.jobs.beat(job)
            except LeaseLost:
                return self._store.jobs.get(job.id).status == "succeeded"  # it is only tidying up
        return True


def _spawn(settings: Settings, job: Job, device: str) -> subprocess.Popen[bytes]:
    """The child has a session of its own, so that Ctrl-C reaches only the worker, which then ends it in good order."""
    command = [sys.executable, "-P", "-m", "transrec_trainer.child"]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
    assert child.stdin
    with suppress(BrokenPipeError):
        child.stdin.write(pickle.dumps((settings, job, device)))
    return child


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.communicate()


def _cause_of_death(status: int | None) -> str:
    if status == -signal.SIGKILL:
        return "The training process was killed, most often for lack of memory."
    return f"The training process ended with status {status}. The worker's log may say why."
