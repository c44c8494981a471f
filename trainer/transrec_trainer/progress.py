"""Passing a run's progress on to its job, and keeping its training curve."""

import math
import threading
import time
from contextlib import suppress
from typing import Self

from transrec.core.errors import Unavailable
from transrec.core.jobs import Job
from transrec.core.reports import CurvePoint
from transrec.store.jobs import Jobs, LeaseLost
from transrec_trainer.algorithm import Progress

BEAT_SECONDS = 1.0
MAX_CURVE_POINTS = 240


class JobProgress(Progress):
    """Writes from a thread of its own, so that a busy database never stalls the fit."""

    def __init__(self, jobs: Jobs, job: Job, watcher: Progress | None = None) -> None:
        self.curve: list[CurvePoint] = []
        self.started = time.monotonic()
        self._jobs, self._job, self._watcher = jobs, job, watcher
        self._latest = ("starting", 0.0)
        self._lost = False
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._thread.join()

    def report(self, stage: str, done: float, **figures: float) -> None:
        if self._lost:
            raise LeaseLost(self._job)
        self._latest = stage, float(done)
        if self._watcher:
            self._watcher.report(stage, done)
        if finite := {name: float(value) for name, value in figures.items() if math.isfinite(value)}:
            self.curve.append(CurvePoint(stage=stage, seconds=time.monotonic() - self.started, figures=finite))
            if len(self.curve) > MAX_CURVE_POINTS:
                del self.curve[self._most_crowded_point()]

    def _most_crowded_point(self) -> int:
        curve = self.curve
        return min(range(1, len(curve) - 1), key=lambda point: curve[point + 1].seconds - curve[point - 1].seconds)

    def _keep_beating(self) -> None:
        while not self._done.wait(BEAT_SECONDS) and not self._lost:
            stage, done = self._latest
            try:
                with suppress(Unavailable):
                    self._jobs.beat(self._job, stage=stage, progress=done)
            except LeaseLost:
                self._lost = True
