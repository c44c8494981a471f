"""Several algorithms on one trial."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from transrec.core.errors import InvalidInput, TransrecError
from transrec.core.metrics import Interval, Quality, bootstrap
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.ratings import RatingScorer
from transrec_trainer.algorithm import Algorithm, Training
from transrec_trainer.evaluation.protocols import Trial
from transrec_trainer.evaluation.quality import difference, interval, quality
from transrec_trainer.evaluation.replay import Ranking, replay


class Result(Quality, frozen=True):
    algorithm: str
    settings: dict[str, Any]
    training_seconds: float
    rmse: float | None = None
    mae: float | None = None
    intervals: dict[str, Interval]
    behind_best: Interval | None = None
    """The best algorithm's nDCG less this one's, paired over users. Null for the best."""


class Comparison(BaseModel, frozen=True):
    protocol: str
    k: int
    training_events: int
    results: list[Result]
    failures: dict[str, str]


def compare(algorithms: Sequence[Algorithm], trial: Trial, training: Training, k: int = 10) -> Comparison:
    """Fit each on the trial's training events alone. One that cannot be fitted does not stop the others."""
    require_requests(trial)
    measured, failures = [], {}
    for algorithm in algorithms:
        try:
            measured.append(_measure(algorithm, trial, training, k))
        except TransrecError as error:
            failures[algorithm.name] = str(error)
    measured.sort(key=lambda pair: -pair[0].ndcg)
    results = [result for result, _ in measured[:1]] + [
        result.model_copy(update={"behind_best": difference(measured[0][1], ranking, trial.holdout)})
        for result, ranking in measured[1:]
    ]
    return Comparison(
        protocol=trial.protocol, k=k, training_events=len(trial.holdout.train), results=results, failures=failures
    )


def require_requests(trial: Trial, least: int = 1) -> None:
    if len(trial.requests) < least:
        raise InvalidInput(
            f"The {trial.protocol} protocol finds {len(trial.requests)} events to test on, and needs {least}. "
            "Import more events, from users who have two or more items."
        )


def rating_errors(scorer: Scorer, trial: Trial) -> dict[str, Interval]:
    """RMSE and MAE over the requests that have a rating. Empty where there are none."""
    log, errors, users = trial.holdout.log, [], []
    for request in replay(trial.holdout, trial.requests[~np.isnan(log.ratings[trial.requests])]):
        predicted = scorer.score(scorer.encode(request.profile), np.array([request.target], np.int32))
        errors.append(predicted.item() - float(log.ratings[request.event]))
        users.append(request.user)
    if not errors:
        return {}
    squared = bootstrap(np.square(errors), np.array(users), trial.holdout.seed)
    return {
        "rmse": Interval(**{name: value**0.5 for name, value in squared}),
        "mae": bootstrap(np.abs(errors), np.array(users), trial.holdout.seed),
    }


def _measure(algorithm: Algorithm, trial: Trial, training: Training, k: int) -> tuple[Result, Ranking]:
    train = trial.holdout.train
    training.progress.report(algorithm.name, 0)
    started = time.perf_counter()
    scorer = algorithm.fit(train, training)
    seconds = time.perf_counter() - started
    training.progress.report(f"ranking with {algorithm.name}", 0)
    ranking = trial.rank(scorer, k)
    errors = rating_errors(scorer, trial) if isinstance(scorer, RatingScorer) else {}
    result = Result(
        **dict(quality(ranking, trial.holdout)),
        **{name: error.mean for name, error in errors.items()},
        algorithm=algorithm.name,
        settings=algorithm.model_dump(mode="json"),
        training_seconds=seconds,
        intervals={metric: interval(ranking, trial.holdout, metric) for metric in ("hr", "ndcg", "arhr")} | errors,
    )
    return result, ranking
