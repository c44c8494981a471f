"""Bestsellers, over whichever spans of time best predict the held-out events."""

from typing import ClassVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from transrec.core.arrays import Floats
from transrec.core.interest import STRENGTH
from transrec.core.trends import SPANS
from transrec.serving.scorers.popularity import PopularityScorer
from transrec_trainer.algorithm import Rehearsal, SelfTuning, Training
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.evaluation.replay import moments

FIRST_GUESS = np.full(len(SPANS), 1 / len(SPANS))
PRIOR_STRENGTH = 10.0
"""How many requests' worth of evidence the first guess has."""
MOST_LEVELS = 500_000
"""The fit compares items at a number of moments. This bounds items times moments."""


class Popular(SelfTuning):
    name: ClassVar[str] = "popular"

    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal:
        scorer = PopularityScorer(span_weights(holdout), holdout.log.n_items)
        return Rehearsal(scorer, lambda: scorer)


def span_weights(holdout: Holdout) -> Floats:
    """Fit a softmax over the catalogue to the tuning requests, each against the trends of its own moment."""
    log = holdout.log
    if not log.timed or not len(holdout.tuning):
        return FIRST_GUESS.astype(np.float32)
    levels, demands, chosen = [], [], np.zeros(len(SPANS))
    for events, trends in moments(holdout, holdout.tuning, np.clip(MOST_LEVELS // log.n_items, 5, 50)):
        strength = STRENGTH[log.interest[events]]
        levels.append(trends.levels)
        demands.append(strength.sum())
        chosen += strength @ trends.levels[log.items[events]]
    stacked, demand = np.array(levels, np.float64), np.array(demands)

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores, drift = stacked @ weights, weights - FIRST_GUESS
        totals = logsumexp(scores, axis=1)
        expected = (demand[:, None] * np.exp(scores - totals[:, None])).ravel() @ stacked.reshape(-1, len(SPANS))
        value = demand @ totals - chosen @ weights + PRIOR_STRENGTH / 2 * drift @ drift
        return value / demand.sum(), (expected - chosen + PRIOR_STRENGTH * drift) / demand.sum()

    # The all-time count keeps some weight, to order the items that nobody has wanted lately.
    bounds = [(0.01, None)] + [(0, None)] * (len(SPANS) - 1)
    return minimize(loss, FIRST_GUESS, jac=True, bounds=bounds).x.astype(np.float32)
