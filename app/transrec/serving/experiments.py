"""Splits users between the arms of the running experiment, and records their lists off the request path."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import structlog

from transrec.core.errors import Unavailable
from transrec.core.experiments import Experiment, Impression
from transrec.store.erasures import now
from transrec.store.store import Store

MAX_WAITING = 50_000
"""Lists kept while the database takes no writes. Beyond that the oldest go, from all arms alike."""
RECORDED_ITEMS = 100
_BATCH = 2000

logger = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Assignment:
    experiment: str
    arm: str
    model_id: int | None  # None: the live model
    control: bool  # the caller shows a list of its own
    experiment_id: int
    place: int  # of the arm


def assignment_of(experiment: Experiment, user_id: str) -> Assignment:
    place = experiment.arm_of(user_id)
    arm = experiment.arms[place]
    return Assignment(experiment.name, arm.name, experiment.model_ids[place], arm.control, experiment.id, place)


def impression_of(assignment: Assignment, user_id: str, recommendation_id: str, item_ids: list[str]) -> Impression:
    shown = item_ids[:RECORDED_ITEMS]
    return Impression(recommendation_id, assignment.experiment_id, assignment.place, user_id, now(), shown)


def _models_of(experiment: Experiment | None) -> set[int]:
    return {model_id for model_id in experiment.model_ids if model_id} if experiment else set()


class Splitter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._experiment: Experiment | None = None
        self._waiting: deque[Impression] = deque(maxlen=MAX_WAITING)
        self._writer = ThreadPoolExecutor(1, "impressions")
        self._writing: Future[None] | None = None

    @property
    def model_ids(self) -> set[int]:
        """The models that the arms need."""
        return _models_of(self._experiment)

    def assign(self, user_id: str) -> Assignment | None:
        experiment = self._experiment
        return assignment_of(experiment, user_id) if experiment else None

    def record(self, assignment: Assignment, user_id: str, recommendation_id: str, item_ids: list[str]) -> None:
        """A control's user is counted, but did not see these items."""
        self._waiting.append(
            impression_of(assignment, user_id, recommendation_id, [] if assignment.control else item_ids)
        )

    def refresh(self, load: Callable[[int], object]) -> None:
        """Start writing what was recorded, and follow the running experiment once `load` has had its models."""
        if self._waiting and (self._writing is None or self._writing.done()):
            self._writing = self._writer.submit(self._write)
        experiment = self._store.experiments.running()
        for model_id in _models_of(experiment):
            load(model_id)
        self._experiment = experiment

    def close(self) -> None:
        self._writer.shutdown()
        self._write()

    def _write(self) -> None:
        while batch := [self._waiting.popleft() for _ in range(min(len(self._waiting), _BATCH))]:
            try:
                self._store.impressions.add(batch)
            except Unavailable as error:
                self._waiting.extend(batch)
                logger.warning("Shown lists are waiting to be recorded", lists=len(self._waiting), error=str(error))
                return
            except Exception:
                logger.exception("Shown lists could not be recorded", lists=len(batch))
            if len(batch) < _BATCH:
                return
