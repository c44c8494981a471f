"""Carrying out a job: read the store, train, write the files, and register the model."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from transrec.core.errors import BrokenModel, TrainingFailed, TransrecError, Unavailable
from transrec.core.jobs import Job, JobRequest
from transrec.core.logs import redact
from transrec.core.reports import ModelRecord, RunReport, Verdict
from transrec.serving.model import Model
from transrec.serving.model_files import ModelFiles
from transrec.store.jobs import LeaseLost
from transrec.store.store import Store
from transrec_trainer.algorithm import Algorithm, Progress, Training
from transrec_trainer.device import choose_device
from transrec_trainer.housekeeping import prune_models
from transrec_trainer.plan import Live, plan_run
from transrec_trainer.progress import JobProgress
from transrec_trainer.registry import create
from transrec_trainer.run import Trained, train
from transrec_trainer.schedule import predates_an_erasure

PATIENCE_SECONDS = 120
"""How long a finished run waits for the database, rather than lose its work."""

logger = structlog.get_logger()


def train_now(store: Store, request: JobRequest, device: str = "auto", watcher: Progress | None = None) -> ModelRecord:
    """Train in this process. The run is on record as a job, so that workers and the dashboard know of it."""
    _algorithm_for(request, store)  # a typing error is not worth a record
    device = choose_device(device)
    job = store.jobs.start(request, store.events.last_arrival())
    try:
        return carry_out(store, job, device, watcher)
    except KeyboardInterrupt:
        with suppress(TransrecError):
            store.jobs.cancel(job.id)
        raise


def carry_out(store: Store, job: Job, device: str = "auto", watcher: Progress | None = None) -> ModelRecord:
    """Whatever goes wrong is put on the job's record, and raised as an error that a user can read."""
    try:
        with JobProgress(store.jobs, job, watcher) as progress:
            model_id = _train_and_register(store, job, device, progress)
    except Exception as error:
        failure = _readable(error)
        with suppress(LeaseLost, Unavailable):
            store.jobs.fail(job, redact(str(failure)))
        raise failure from None
    record = store.models.get(model_id)
    with suppress(Unavailable):
        prune_models(store)
    return record


def _train_and_register(store: Store, job: Job, device: str, progress: JobProgress) -> int:
    started_at, files = datetime.now(UTC), ModelFiles(store.settings)
    algorithm = _algorithm_for(job.request, store)
    device = choose_device(device)

    progress.report("reading events", 0)
    incumbent = store.models.live()
    live = _load_live(incumbent, files)
    log = store.events.interactions()
    plan = plan_run(log, algorithm, live, live is not None and _may_warm_start(store, job, live.record))
    del log  # the holdout has a copy in its own order
    parent = live if plan.warm else None
    trained = train(algorithm, plan, Training(device, progress, parent.model if parent else None), progress.started)

    progress.report("exporting", 0)
    _export(trained.model, job, files)
    log = plan.holdout.log
    report = RunReport(
        algorithm=algorithm.name,
        recipe=job.request.recipe,
        settings=algorithm.model_dump(mode="json"),
        quality=trained.quality,
        events=len(log),
        users=log.n_users,
        items=log.n_items,
        watermark=trained.model.watermark,
        held_after=plan.held_after,
        parent_id=parent.record.id if parent else None,
        warm_starts=parent.record.warm_starts + 1 if parent else 0,
        scratch_events=parent.record.scratch_events if parent else len(log),
        started_at=started_at,
        seconds=time.monotonic() - progress.started,
        device=device,
        curve=progress.curve,
    )
    return _register(store, job, report, trained, incumbent, progress)


def _algorithm_for(request: JobRequest, store: Store) -> Algorithm:
    return create(request.algorithm or store.settings.algorithm, request.settings)


def _load_live(record: ModelRecord | None, files: ModelFiles) -> Live | None:
    try:
        return Live(record, files.load(record.folder)) if record else None
    except BrokenModel as error:
        logger.warning("The live model is broken, so the new one is not compared with it", error=str(error))
        return None


def _may_warm_start(store: Store, job: Job, parent: ModelRecord) -> bool:
    """Not from weights that an erased user's events shaped, nor from a model whose last child was turned down."""
    turned_down = any(
        model.parent_id == parent.id and model.status in ("rejected", "rolled_back") for model in store.models.all()
    )
    return not (job.request.from_scratch or turned_down or predates_an_erasure(parent, store))


def _export(model: Model, job: Job, files: ModelFiles) -> None:
    assert job.lease
    try:
        files.save(model, job.lease)
        files.load(job.lease)
    except BaseException:
        with suppress(Unavailable):
            files.delete(job.lease)  # on a full disk, this makes room to record the failure
        raise


def _register(
    store: Store, job: Job, report: RunReport, trained: Trained, incumbent: ModelRecord | None, progress: JobProgress
) -> int:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            overtaken = store.models.live_id() != (incumbent.id if incumbent else None)
            return store.jobs.succeed(job, report, trained.analysis, _final_verdict(trained.verdict, job, overtaken))
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            progress.report("waiting for the database", 0)
            time.sleep(1)


def _final_verdict(found: Verdict, job: Job, overtaken: bool) -> Verdict:
    if job.request.standby:
        return Verdict(status="standby", reason=f"Kept on standby, as asked. {found.reason}")
    if job.request.force:
        return Verdict(status="live", reason=f"Forced past the gate. {found.reason}")
    if job.automatic and overtaken and found.status == "live":
        return Verdict(status="standby", reason=f"Another model was made live during this run. {found.reason}")
    return found


def _readable(error: Exception) -> TransrecError:
    if isinstance(error, TransrecError):
        return error
    if isinstance(error, MemoryError):
        return TrainingFailed("Training ran out of memory. Give it more, or choose a smaller model.")
    logger.debug("Training failed", exc_info=error)
    return TrainingFailed(
        f"Training failed with {type(error).__name__}: {error}. TRANSREC_LOG_LEVEL=debug shows where."
    )
