"""The queue of training runs.

A trainer holds a job by a lease, which it keeps alive with heartbeats. Every write names the lease, so a trainer
that was given up for dead can neither report nor publish.
"""

import secrets
import time
from contextlib import suppress
from typing import Any, get_args

import sqlalchemy as sa

from transrec.core.analysis import Analysis
from transrec.core.errors import Conflict, NotFound
from transrec.core.jobs import Job, JobRequest, State, Trigger
from transrec.core.reports import RunReport, Verdict
from transrec.store.database import Database, metadata
from transrec.store.models import add_model, models

MAX_QUEUED = 20
MAX_ATTEMPTS = 3
KEPT = 500

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("trigger", sa.Text, nullable=False),
    sa.Column("occasion", sa.Text, unique=True),  # so that workers who see the same need queue one job
    sa.Column("watermark", sa.BigInteger, nullable=False),
    sa.Column("token", sa.Text, nullable=False),  # each of the job's leases is TOKEN-SUFFIX
    sa.Column("lease", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("heartbeat_at", sa.Double),
    sa.Column("stage", sa.Text),
    sa.Column("progress", sa.Double, nullable=False, default=0.0),
    sa.Column("error", sa.Text),
    sa.Column("model_id", sa.Integer),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sqlite_autoincrement=True,
)


class LeaseLost(Conflict):
    def __init__(self, job: Job) -> None:
        super().__init__(f"Job {job.id} was cancelled, or handed to another trainer. This run published nothing.")


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def queue(self, request: JobRequest, watermark: int, trigger: Trigger = "api", occasion: str | None = None) -> Job:
        with self._database.transaction() as connection:
            if connection.execute(sa.select(sa.func.count()).where(_is("queued"))).scalar_one() >= MAX_QUEUED:
                raise Conflict(f"{MAX_QUEUED} jobs are queued already. Cancel one, or start `transrec worker`.")
            try:
                return _insert(connection, request, watermark, trigger, occasion)
            except sa.exc.IntegrityError:
                raise Conflict("Another worker has queued this job.") from None

    def start(self, request: JobRequest, watermark: int) -> Job:
        """Record a run that a command makes in the foreground. No worker takes it over."""
        with self._database.transaction() as connection:
            return _lease(connection, _insert(connection, request, watermark, "command").id)

    def claim(self) -> Job | None:
        """Take the oldest queued job."""
        if not self._select(_is("queued"), limit=1):  # an idle worker takes no write lock
            return None
        oldest = sa.select(jobs.c.id).where(_is("queued")).order_by(jobs.c.id).limit(1)
        with self._database.transaction() as connection:
            job_id = connection.scalar(oldest.with_for_update(skip_locked=True))
            return None if job_id is None else _lease(connection, job_id)

    def beat(self, job: Job, **shown: str | float) -> None:
        """Keep the lease, and show a `stage` and `progress` if given."""
        self._write(job, heartbeat_at=time.time(), **shown)

    def succeed(self, job: Job, report: RunReport, analysis: Analysis | None, verdict: Verdict) -> int:
        """Register the model in the job's folder and end the job, both or neither. Returns the model's id."""
        assert job.lease
        with self._database.transaction() as connection:
            model_id = add_model(connection, job.lease, report, analysis, verdict)
            _write(connection, job, **_ended("succeeded"), model_id=model_id, progress=1.0, error=None)
        return model_id

    def fail(self, job: Job, error: str) -> None:
        self._write(job, **_ended("failed"), error=error)

    def release(self, job: Job) -> None:
        """Hand the job back through no fault of its own."""
        self._write(job, status="queued", lease=None, attempts=jobs.c.attempts - 1)

    def retry(self, job: Job, error: str) -> None:
        """The attempt died. Queue the job again, unless that keeps happening."""
        if job.attempts < MAX_ATTEMPTS and job.trigger != "command":
            self._write(job, status="queued", lease=None, error=error)
        else:
            self.fail(job, error)

    def recover(self, lease_seconds: float) -> None:
        """Take jobs away from trainers that have gone silent."""
        # No one takes over a command, and it has no supervisor to beat for it while it is busy, so it gets longer.
        allowed = sa.case((jobs.c.trigger == "command", 10 * lease_seconds), else_=lease_seconds)
        for job in self._select(_is("running") & (jobs.c.heartbeat_at + allowed < time.time())):
            with suppress(LeaseLost):
                self.retry(job, "Its trainer stopped giving signs of life.")

    def cancel(self, job_id: int) -> Job:
        with self._database.transaction() as connection:
            connection.execute(jobs.update().where(jobs.c.id == job_id, _UNFINISHED).values(_ended("cancelled")))
        job = self.get(job_id)
        if job.status != "cancelled":
            raise Conflict(f"Job {job_id} has {job.status} already.")
        return job

    def get(self, job_id: int) -> Job:
        for job in self._select(jobs.c.id == job_id):
            return job
        raise NotFound(f"There is no job {job_id}. GET /jobs lists them.")

    def recent(self, limit: int = KEPT) -> list[Job]:
        """Newest first."""
        return self._select(sa.true(), limit)

    def counts(self) -> dict[str, int]:
        with self._database.snapshot() as connection:
            counted = connection.execute(sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status))
            return dict.fromkeys(get_args(State), 0) | dict(counted.all())

    def abandoned(self, folders: list[str]) -> list[str]:
        """Those folders that a job here wrote, and that neither a model nor a running attempt has.

        Any other folder is left alone: it may belong to another installation, or to a newer copy of this database.
        """
        with self._database.snapshot() as connection:
            tokens = set(connection.scalars(sa.select(jobs.c.token)))
            used = set(connection.scalars(sa.select(jobs.c.lease).union(sa.select(models.c.folder))))
        return [folder for folder in folders if folder.rpartition("-")[0] in tokens and folder not in used]

    def prune(self) -> None:
        newest = sa.select(sa.func.max(jobs.alias().c.id)).scalar_subquery()
        with self._database.transaction() as connection:
            connection.execute(jobs.delete().where(jobs.c.id <= newest - KEPT, ~_UNFINISHED))

    def _select(self, condition: sa.ColumnElement[bool], limit: int | None = None) -> list[Job]:
        with self._database.snapshot() as connection:
            rows = connection.execute(jobs.select().where(condition).order_by(jobs.c.id.desc()).limit(limit))
            return [Job.model_validate(row._asdict()) for row in rows]

    def _write(self, job: Job, **values: Any) -> None:
        with self._database.transaction() as connection:
            _write(connection, job, **values)


def _is(status: State) -> sa.ColumnElement[bool]:
    return jobs.c.status == status


_UNFINISHED = _is("queued") | _is("running")


def _ended(status: State) -> dict[str, Any]:
    return {"status": status, "lease": None, "stage": None, "finished_at": time.time()}


def _insert(
    connection: sa.Connection, request: JobRequest, watermark: int, trigger: Trigger, occasion: str | None = None
) -> Job:
    row = jobs.insert().values(
        status="queued",
        request=request.model_dump(mode="json"),
        trigger=trigger,
        occasion=occasion,
        watermark=watermark,
        token=time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(4),
        created_at=time.time(),
    )
    return Job.model_validate(connection.execute(row.returning(jobs)).one()._asdict())


def _lease(connection: sa.Connection, job_id: int) -> Job:
    now = time.time()
    taken = jobs.update().values(
        status="running",
        lease=jobs.c.token + f"-{secrets.token_hex(3)}",
        attempts=jobs.c.attempts + 1,
        started_at=now,
        heartbeat_at=now,
        stage="starting",
        progress=0.0,
    )
    return Job.model_validate(connection.execute(taken.where(jobs.c.id == job_id).returning(jobs)).one()._asdict())


def _write(connection: sa.Connection, job: Job, **values: Any) -> None:
    held = jobs.update().where(jobs.c.id == job.id, jobs.c.lease == job.lease, _is("running"))
    if not connection.execute(held.values(values)).rowcount:
        raise LeaseLost(job)
