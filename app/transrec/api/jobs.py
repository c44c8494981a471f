"""Queueing training runs and following them."""

from typing import Annotated

from fastapi import Path, Query

from transrec.api.access import Role
from transrec.api.dependencies import StoreDep
from transrec.api.routing import Router
from transrec.core.jobs import Job, JobRequest

router = Router(Role.ADMIN, tags=["Jobs"])

JobId = Annotated[int, Path(ge=1, lt=2**31)]


@router.post("/jobs", status_code=202)
def queue_job(store: StoreDep, request: JobRequest | None = None) -> Job:
    """Queue a training run for a worker. A setting that the algorithm refuses fails the job, and `error` says why."""
    return store.jobs.queue(request or JobRequest(), store.events.last_arrival())


@router.get("/jobs")
def list_jobs(store: StoreDep, n: Annotated[int, Query(ge=1, le=500)] = 50) -> list[Job]:
    """The latest jobs, newest first."""
    return store.jobs.recent(n)


@router.get("/jobs/{job_id}")
def get_job(job_id: JobId, store: StoreDep) -> Job:
    """A job's status and progress, and in the end its model or its error."""
    return store.jobs.get(job_id)


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job_id: JobId, store: StoreDep) -> Job:
    """Stop a queued or running job. It publishes nothing."""
    return store.jobs.cancel(job_id)
