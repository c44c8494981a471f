"""One training run: rehearse without the held-out events, measure, then train on everything."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from transrec.core.analysis import Analysis
from transrec.core.arrays import Rows
from transrec.core.errors import TrainingFailed
from transrec.core.ids import IdMap
from transrec.core.interactions import Interactions
from transrec.core.reports import QualityReport, Verdict
from transrec.core.trends import Trends
from transrec.serving.index import Trial
from transrec.serving.model import Model
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.popularity import PopularityScorer
from transrec_trainer import budget, gate, ranks
from transrec_trainer.algorithm import Algorithm, Training
from transrec_trainer.analysis.report import analyse
from transrec_trainer.audiences import fit_audiences
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.evaluation.quality import interval, quality
from transrec_trainer.evaluation.replay import Ranking, rank
from transrec_trainer.index import build_index_apart
from transrec_trainer.plan import Plan
from transrec_trainer.registry import create

MIN_RATINGS = 50


@dataclass(frozen=True)
class Trained:
    model: Model
    quality: QualityReport
    verdict: Verdict
    analysis: Analysis | None


def train(algorithm: Algorithm, plan: Plan, training: Training, started: float) -> Trained:
    """`started` is when the run's time budget began, on the monotonic clock."""
    holdout, log, progress = plan.holdout, plan.holdout.log, training.progress
    progress.report("baseline", 0)
    baseline = create("popular").rehearse(holdout, Training())
    ratings = None if algorithm.name == "biased-mf" else _fit_ratings(log, training)

    algorithm = budget.left_for_fit(algorithm, time.monotonic() - started, log.n_items)
    ranks.from_first((algorithm, holdout, training.parent))
    rehearsal = algorithm.rehearse(holdout, training)
    gate.require_finite(rehearsal.scorer)
    progress.report("measuring", 0)
    requests = holdout.testing[: budget.requests_to_measure(algorithm, log.n_items)]
    ranking, report = _measure(rehearsal.scorer, baseline.scorer, holdout, requests)
    verdict = gate.compare_with_live(rehearsal.scorer, ranking, plan)

    scorer, popular = rehearsal.finish(), baseline.finish()
    assert isinstance(popular, PopularityScorer)
    gate.require_finite(scorer)
    progress.report("checking", 0)
    verdict = gate.find_collapse(scorer, ranking, holdout) or verdict
    trends = Trends.empty(log.n_items).after(log.items, log.times, log.interest)
    analysis = analyse(scorer, log, trends)

    progress.report("indexing", 0)
    trial = Trial.of(scorer, log, trends)
    model = Model(
        algorithm.name,
        scorer,
        popular,
        log.item_ids,
        log.user_ids if scorer.keyed_by_user else IdMap([]),
        trends,
        watermark=int(log.arrivals.max()),
        ratings=scorer if algorithm.name == "biased-mf" else ratings,
        audiences=fit_audiences(log, popular, trends),
        index=build_index_apart(trial) if trial else None,
        held_out_ranks=np.column_stack((log.arrivals[ranking.events], ranking.ranks)),
    )
    return Trained(model, report, verdict, analysis)


def follow_first_rank(device: str) -> None:
    """Under torchrun, the part of every other rank: the same fit on the same events, and nothing else."""
    try:
        orders: tuple[Any, ...] = ranks.from_first(())
    except RuntimeError:
        raise TrainingFailed("The first process of torchrun ended before the fit. Its message says why.") from None
    algorithm, holdout, parent = orders
    algorithm.rehearse(holdout, Training(device, parent=parent)).finish()


def _fit_ratings(log: Interactions, training: Training) -> Scorer | None:
    if np.count_nonzero(~np.isnan(log.ratings)) < MIN_RATINGS:
        return None
    training.progress.report("ratings", 0)
    scorer = create("biased-mf").fit(log, Training())
    gate.require_finite(scorer)
    return scorer


def _measure(scorer: Scorer, baseline: Scorer, holdout: Holdout, requests: Rows) -> tuple[Ranking, QualityReport]:
    ranking = rank(scorer, holdout, requests)
    return ranking, QualityReport(
        **quality(ranking, holdout).model_dump(),
        k=ranking.k,
        protocol="time" if holdout.log.timed else "leave-one-out",
        ndcg_interval=interval(ranking, holdout),
        baseline=quality(rank(baseline, holdout, requests), holdout),
        parts={name: quality(rank(part, holdout, requests), holdout) for name, part in scorer.components().items()},
    )
