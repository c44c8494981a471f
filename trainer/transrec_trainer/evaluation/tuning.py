"""Searching an algorithm's settings with Optuna."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args, get_origin

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from transrec.core.errors import InvalidInput, TransrecError
from transrec.core.metrics import Interval
from transrec.serving.scorers.base import Scorer
from transrec_trainer.algorithm import Algorithm, Progress, Range, Training
from transrec_trainer.evaluation.comparison import require_requests
from transrec_trainer.evaluation.protocols import Trial
from transrec_trainer.evaluation.quality import difference
from transrec_trainer.registry import algorithm_class, create

LEAST_REQUESTS = 20


@dataclass(frozen=True)
class Tuned:
    """The figures are nDCG@10 on requests that the search never saw."""

    settings: dict[str, Any]  # empty where nothing beat the defaults
    attempts: int
    default_ndcg: float
    ndcg: float
    gain: Interval


class _OutOfTime(Exception):
    pass


class _Budget(Progress):
    """Shows how much of the time has gone, and stops a fit that outlasts it."""

    def __init__(self, seconds: float, progress: Progress) -> None:
        self._started, self._seconds, self._progress = time.monotonic(), seconds, progress

    def report(self, stage: str, done: float, **figures: float) -> None:
        spent = (time.monotonic() - self._started) / self._seconds
        if spent >= 1:
            raise _OutOfTime
        self._progress.report("searching", spent)


def search_space(kind: type[Algorithm]) -> dict[str, BaseDistribution]:
    """The settings that are marked with a Range, and those with a choice of names."""
    space: dict[str, BaseDistribution] = {}
    for name, field in kind.model_fields.items():
        marked = next((mark for mark in field.metadata if isinstance(mark, Range)), None)
        if marked and int in (field.annotation, *get_args(field.annotation)):
            space[name] = IntDistribution(int(marked.low), int(marked.high), marked.log)
        elif marked:
            space[name] = FloatDistribution(marked.low, marked.high, marked.log)
        elif get_origin(field.annotation) is Literal:
            space[name] = CategoricalDistribution(get_args(field.annotation))
    return space


def tune(
    name: str, fixed: Mapping[str, object], trial: Trial, training: Training, seconds: float, attempts: int = 1000
) -> Tuned:
    """Search on half of the trial's users, and measure the winner against the defaults on the other half.

    The defaults are always fitted, even where that alone takes the whole time.
    """
    space = {key: range_ for key, range_ in search_space(algorithm_class(name)).items() if key not in fixed}
    if not space:
        raise InvalidInput(f"{name} has no settings left to search. Train it as it is.")
    require_requests(trial, LEAST_REQUESTS)
    even = trial.holdout.log.users[trial.requests] % 2 == 0
    searching, checking = replace(trial, requests=trial.requests[even]), replace(trial, requests=trial.requests[~even])

    budget = _Budget(seconds, training.progress)
    default = create(name, fixed).fit(trial.holdout.train, training)
    best: tuple[float, dict[str, Any], Scorer] = searching.rank(default).mean(), {}, default
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=trial.holdout.seed))
    finished = 0
    for _ in range(attempts):
        try:
            budget.report(name, 0)
            attempt = study.ask(space)
            settings = {key: _rounded(value) for key, value in attempt.params.items()}
            scorer = create(name, {**fixed, **settings}).fit(trial.holdout.train, replace(training, progress=budget))
        except _OutOfTime:
            break
        except TransrecError:  # settings that do not go together, or that diverge
            study.tell(attempt, 0.0)
            continue
        study.tell(attempt, ndcg := searching.rank(scorer).mean())
        best, finished = max(best, (ndcg, settings, scorer), key=lambda entry: entry[0]), finished + 1

    before, after = checking.rank(default), checking.rank(best[2])
    return Tuned(best[1], finished, before.mean(), after.mean(), difference(after, before, trial.holdout))


def _rounded(value: object) -> object:
    """To three digits, so that the settings printed are the ones measured."""
    return float(f"{value:.3g}") if isinstance(value, float) else value
