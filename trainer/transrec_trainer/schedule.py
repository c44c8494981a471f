"""When the worker trains by itself."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from transrec.core.errors import Conflict
from transrec.core.jobs import Job, JobRequest, Trigger
from transrec.core.reports import ModelRecord
from transrec.store.store import Store

MIN_EVENTS = 50
MIN_RETRAIN_EVENTS = 1000
GROWTH = 0.1
RETRY_AFTER = timedelta(hours=1)


def queue_if_due(store: Store, now: datetime | None = None) -> None:
    """Retraining asks for what the live model's run asked for, and renews each algorithm that an experiment follows."""
    now, jobs = now or datetime.now(UTC), store.jobs.recent(50)
    silence = timedelta(seconds=store.settings.job_lease_seconds)
    if any(job.status == "queued" or (job.lease and now - (job.heartbeat_at or now) < silence) for job in jobs):
        return
    # Counting from the last try, and not from the live model, keeps a rejected or failed run from repeating at once.
    tries = (job for job in jobs if not job.request.standby and (job.automatic or job.status == "succeeded"))
    last, live, watermark = next(tries, None), store.models.live(), store.events.last_arrival()
    trigger = _retraining_due(store, live, last, watermark, now) if live else _first_due(store, last, watermark, now)
    if trigger is None:
        return
    request = JobRequest(**live.recipe.model_dump()) if live else JobRequest()
    with suppress(Conflict):
        store.jobs.queue(request, watermark, trigger, occasion=f"after {jobs[0].id if jobs else 0}")
        for standby in _for_experiment(store, request.algorithm or store.settings.algorithm):
            store.jobs.queue(standby, watermark, trigger)


def predates_an_erasure(model: ModelRecord, store: Store) -> bool:
    """Whether it may have learned from someone who has since been erased."""
    return (store.users.last_erasure() or 0) >= model.started_at.timestamp()


def _first_due(store: Store, last: Job | None, watermark: int, now: datetime) -> Trigger | None:
    untried = last is None or watermark >= (1 + GROWTH) * last.watermark or now - last.created_at >= RETRY_AFTER
    return "no_model" if untried and watermark >= MIN_EVENTS and store.events.count() >= MIN_EVENTS else None


def _retraining_due(store: Store, live: ModelRecord, last: Job | None, watermark: int, now: datetime) -> Trigger | None:
    settings = store.settings
    tried_at, tried_on = live.started_at, live.watermark
    if last and not (last.status == "failed" and now - (last.finished_at or now) >= RETRY_AFTER):
        tried_at, tried_on = max(tried_at, last.started_at or last.created_at), max(tried_on, last.watermark)
    if watermark - tried_on >= (settings.retrain_events or max(MIN_RETRAIN_EVENTS, GROWTH * live.events)):
        return "new_events"
    if now - tried_at < timedelta(hours=settings.retrain_hours):
        return None
    return "schedule" if watermark > live.watermark or predates_an_erasure(live, store) else None


def _for_experiment(store: Store, already_queued: str) -> list[JobRequest]:
    experiment = store.experiments.running()
    if experiment is None:
        return []
    return [
        JobRequest(algorithm=arm.algorithm, settings=store.models.get(model_id).recipe.settings, standby=True)
        for arm, model_id in zip(experiment.arms, experiment.model_ids, strict=True)
        if model_id and arm.algorithm not in (None, already_queued)
    ]
