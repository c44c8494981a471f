"""Keeps a broken or clearly worse model from going live."""

import numpy as np

from transrec.core.errors import TrainingFailed
from transrec.core.model_format import Flattened
from transrec.core.reports import Verdict
from transrec.serving.model_files import KINDS
from transrec.serving.scorers.base import Scorer
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.evaluation.quality import difference
from transrec_trainer.evaluation.replay import Ranking, rank
from transrec_trainer.plan import Live, Plan
from transrec_trainer.realigned import Realigned

TOLERANCE = 0.1
"""The share of nDCG that a model may lose. It is judged by its rehearsal, which is a little weaker than itself."""
COLLAPSE = 0.5
MIN_REQUESTS = 30
SPOT_CHECKS = 150


def require_finite(scorer: Scorer) -> None:
    for name, array in Flattened(scorer, KINDS).arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise TrainingFailed(
                f"Training diverged: {name.removesuffix('.npy')} holds weights that are not finite, so nothing was "
                "published. Try a lower learning rate or a stronger penalty."
            )


def compare_with_live(rehearsed: Scorer, ranking: Ranking, plan: Plan) -> Verdict:
    """Set the rehearsal against the live model on the same requests, which neither had trained on."""
    holdout, live = plan.holdout, plan.live
    if live is None:
        return Verdict(status="live", reason="No working model was live.")
    if plan.new_to_live:
        theirs = rank(Realigned(live.model, holdout.log), holdout, ranking.events, ranking.k)
        basis = "events that neither had trained on"
    else:
        theirs, basis = _recorded_ranking(live, holdout, ranking.k), "events held out from both"
        if not np.array_equal(np.sort(theirs.events), np.sort(ranking.events)):
            ranking = rank(rehearsed, holdout, theirs.events, ranking.k)
    ranking, theirs = _on_shared_requests(ranking, theirs)
    if len(ranking.events) < MIN_REQUESTS:
        return Verdict(status="live", reason=f"Too few held-out events to compare it with model {live.record.id}.")
    figures = (
        f"nDCG@{ranking.k} {ranking.mean():.1%} against {theirs.mean():.1%} for model {live.record.id}, "
        f"on {len(ranking.events):,} {basis}"
    )
    if _clearly_worse(ranking, theirs, holdout, TOLERANCE):
        return Verdict(status="rejected", reason=f"Clearly worse: {figures}.")
    return Verdict(status="live", reason=f"Passed: {figures}.")


def find_collapse(final: Scorer, rehearsal: Ranking, holdout: Holdout) -> Verdict | None:
    """The final model has trained on the held-out events. If it ranks them far worse than before, it broke."""
    sample = rehearsal.events[:: max(1, len(rehearsal.events) // SPOT_CHECKS)]
    after, before = _on_shared_requests(rank(final, holdout, sample, rehearsal.k), rehearsal)
    if len(sample) < MIN_REQUESTS or not _clearly_worse(after, before, holdout, COLLAPSE):
        return None
    fall = f"nDCG@{after.k} fell from {before.mean():.1%} to {after.mean():.1%}"
    return Verdict(status="rejected", reason=f"Broken: {fall} when it trained on all events.")


def _clearly_worse(ours: Ranking, theirs: Ranking, holdout: Holdout, tolerance: float) -> bool:
    """By more than the tolerance, and beyond chance."""
    return ours.mean() < (1 - tolerance) * theirs.mean() and difference(ours, theirs, holdout).high < 0


def _recorded_ranking(live: Live, holdout: Holdout, k: int) -> Ranking:
    """How the live model's own rehearsal ranked those of its requests that are held out now."""
    recorded = np.empty((0, 2), int) if live.model.held_out_ranks is None else live.model.held_out_ranks
    requests = holdout.requests
    _, now, then = np.intersect1d(holdout.log.arrivals[requests], recorded[:, 0], return_indices=True)
    return Ranking(requests[now], recorded[then, 1], np.empty((len(now), 0), int), k)


def _on_shared_requests(first: Ranking, second: Ranking) -> list[Ranking]:
    _, *places = np.intersect1d(first.events, second.events, return_indices=True)
    return [
        Ranking(ranking.events[kept], ranking.ranks[kept], ranking.lists[kept], ranking.k)
        for ranking, kept in zip((first, second), places, strict=True)
    ]
