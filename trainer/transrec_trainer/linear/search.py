"""Choosing the settings that the user left open, by a short walk on held-out events."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from transrec.core.arrays import Floats
from transrec.core.interactions import Interactions
from transrec.core.metrics import gains
from transrec.serving.scorers.base import Scorer
from transrec_trainer.algorithm import Rehearsal, SelfTuning, Training
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.evaluation.replay import rank
from transrec_trainer.linear.kernels import Report

MAX_REQUESTS = 6000
MAX_SCORES = 10**8
"""A trial ranks the catalogue for at most so many requests, and computes at most so many scores."""
DEPTH = 20
"""Trials are compared by nDCG at this depth, which is steadier than at 10."""
MAX_EVENTS = 3_000_000
"""A larger log is fitted once, with the first guesses."""


@dataclass(frozen=True)
class Choice:
    """A first guess at a setting, and the paths that lead away from it."""

    guess: Any
    paths: Sequence[Sequence[Any]] = ()
    refit: bool = True  # false for a setting that is also a field of the scorer, and leaves the weights alone

    @classmethod
    def around(cls, guess: float, factor: float = 3, steps: int = 2) -> Self:
        return cls(guess, [[guess * factor ** (way * step) for step in range(1, steps + 1)] for way in (1, -1)])


class Searching(SelfTuning):
    """An algorithm that chooses each setting left as None.

    It takes the settings in turn, and follows a path while each step gains more than the gain's standard error.
    So a log with few held-out events keeps the guesses.
    """

    @abstractmethod
    def choices(self, log: Interactions) -> dict[str, Choice]: ...

    @abstractmethod
    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        """Fit with no setting open. `start` is a fit to the same items, which may save time."""

    def fit(self, log: Interactions, training: Training) -> Scorer:
        choices = self._open_choices(log)
        if any(choice.paths for choice in choices.values()):
            return super().fit(log, training)
        return self._guessed(choices).fit_as_set(log, self._report(training, "fitting"), self.start_from(log, training))

    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal:
        log, report = holdout.train, self._report(training, "tuning")
        choices = self._open_choices(log)
        best = self._guessed(choices)
        scorer = best.fit_as_set(log, report, self.start_from(log, training))
        requests = holdout.tuning[: min(MAX_REQUESTS, MAX_SCORES // log.n_items)]

        def gains_of(scorer: Scorer) -> Floats:
            return gains(rank(scorer, holdout, requests).ranks, DEPTH)["ndcg"]

        searched = {name: choice for name, choice in choices.items() if choice.paths and len(requests)}
        gained = gains_of(scorer) if searched else np.empty(0)
        for name, choice in searched.items():
            for path in choice.paths:
                for value in path:
                    trial = best.model_copy(update={name: value})
                    tried = trial.fit_as_set(log, report, scorer) if choice.refit else _with(scorer, name, value)
                    if not _clearly_better(trial_gained := gains_of(tried), gained):
                        break
                    best, scorer, gained = trial, tried, trial_gained
                if choice.refit and getattr(best, name) != choice.guess:
                    break
        training.progress.report(f"tuning {self.name}", 1.0, **{name: float(getattr(best, name)) for name in choices})
        return Rehearsal(scorer, lambda: best.fit_as_set(holdout.log, self._report(training, "fitting"), scorer))

    def start_from(self, log: Interactions, training: Training) -> Scorer | None:
        """The parent model, on this log's items."""
        return None

    def _open_choices(self, log: Interactions) -> dict[str, Choice]:
        return {
            name: Choice(choice.guess) if choice.refit and len(log) > MAX_EVENTS else choice
            for name, choice in self.choices(log).items()
            if getattr(self, name) is None
        }

    def _guessed(self, choices: dict[str, Choice]) -> Self:
        return self.model_copy(update={name: choice.guess for name, choice in choices.items()})

    def _report(self, training: Training, stage: str) -> Report:
        return partial(training.progress.report, f"{stage} {self.name}")


def chosen(setting: float | None) -> float:
    """A setting that the search has filled in."""
    assert setting is not None
    return setting


def _with(scorer: Any, field: str, value: object) -> Scorer:
    return replace(scorer, **{field: value})


def _clearly_better(gained: Floats, before: Floats) -> bool:
    change = gained - before
    return len(change) > 1 and change.mean() > change.std(ddof=1) / np.sqrt(len(change))
