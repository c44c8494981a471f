"""The blend's weights, fitted so that wanted items come first.

A softmax regression gives the start. Its likelihood is mostly about items far down the list, so the weights are then
moved to raise a smooth measure of rank, and last scaled so that scores are log-odds again.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from transrec.core.arrays import Floats, Mask
from transrec_trainer.hybrid.contests import Contest

LEAST_TRANSLATION = 0.05
"""TransRec's weight stays positive, so that a shorter distance always means a higher score."""
PATIENCE = 3.0
"""A wanted item with this many rivals ahead of it is worth half of one in first place."""
SHARPNESS = 2.0
ITERATIONS = 25

Objective = Callable[[Floats], tuple[float, Floats]]
"""From the rivals' leads in score to a loss, and its gradient by them."""


def fit_weights(contests: Sequence[Contest], start: Floats, free: Mask, rescale: bool) -> Floats:
    """Weights shaped like `start`, which only the free features leave, and then only as far as the evidence goes."""
    if not contests:
        return start
    field = _Field(contests, free)
    weights = field.descend(field.softmax_loss, start, to_start=1.0, to_each_other=10.0)
    weights = field.descend(field.rank_loss, weights, to_start=0.4 * field.clustering, to_each_other=2.0)
    if rescale:
        leads = field.leads(weights)
        weights *= minimize_scalar(
            lambda by: field.softmax_loss(by * leads)[0], bounds=(0.3, 1.2), options={"xatol": 0.02}
        ).x
    return weights.astype(np.float32)


class _Field:
    """All contests side by side."""

    def __init__(self, contests: Sequence[Contest], free: Mask) -> None:
        self._features, self._free = np.concatenate([contest.leads for contest in contests], axis=1), free
        self._counts = np.concatenate([contest.counts for contest in contests], dtype=np.float32)
        self._sizes = np.array([len(contest.counts) for contest in contests])
        self._starts = self._sizes.cumsum() - self._sizes
        self._weights = np.array([contest.weight for contest in contests], np.float32)
        self._weights /= self._weights.mean()
        returning, length = np.array([contest.situation for contest in contests], np.float32).T
        shares = np.stack([1 - returning, returning])[:, None] * np.stack([1 - length, length])
        shares = shares.reshape(4, -1)
        self._shares = np.repeat(shares, self._sizes, axis=1)
        # By situation. One request's contests share their rivals, so they are about as much evidence as one.
        self.clustering = 1 + shares @ [contest.of_request - 1 for contest in contests] / np.maximum(1, shares.sum(1))
        # The features are much alike. Steps are taken where they are not, or the descent would crawl.
        covariance = np.atleast_2d(np.cov(self._features[free, :: 1 + len(self._counts) // 50_000], bias=True))
        self._whitener = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(0.03 * np.diag(covariance) + 1e-2)))

    def leads(self, weights: Floats) -> Floats:
        return (weights.reshape(4, -1).astype(np.float32) @ self._features * self._shares).sum(axis=0)

    def softmax_loss(self, leads: Floats) -> tuple[float, Floats]:
        odds = self._counts * np.exp(leads.clip(-40, 40))
        totals = 1 + np.add.reduceat(odds, self._starts)
        return float(self._weights @ np.log(totals, dtype=float)), odds * np.repeat(self._weights / totals, self._sizes)

    def rank_loss(self, leads: Floats) -> tuple[float, Floats]:
        ahead = expit(SHARPNESS * leads.clip(-15, 15))
        worth = PATIENCE / (PATIENCE + np.add.reduceat(self._counts * ahead, self._starts))
        slopes = np.repeat(self._weights * worth**2 * (SHARPNESS / PATIENCE), self._sizes)
        return -float(self._weights @ worth.astype(float)), slopes * self._counts * ahead * (1 - ahead)

    def descend(self, objective: Objective, start: Floats, to_start: float | Floats, to_each_other: float) -> Floats:
        """The four situations are drawn to each other, so that one without contests takes after the rest."""
        pulls = np.repeat(np.broadcast_to(to_start, 4), len(self._whitener))

        def weights_at(moves: Floats) -> Floats:
            weights = start.reshape(4, -1).astype(float)
            weights[:, self._free] += moves.reshape(4, -1) @ self._whitener
            return weights.reshape(start.shape)

        def loss(moves: Floats) -> tuple[float, Floats]:
            value, by_leads = objective(self.leads(weights_at(moves)))
            gradient = ((self._shares * by_leads) @ self._features.T)[:, self._free] @ self._whitener.T
            apart = (moves.reshape(4, -1) - moves.reshape(4, -1).mean(axis=0)).ravel()
            value += (pulls * moves @ moves + to_each_other * apart @ apart) / 2
            return value, gradient.ravel() + pulls * moves + to_each_other * apart

        lowest = np.full((4, len(self._whitener)), -np.inf)
        if self._free[-1]:  # the whitener is triangular, so the last weight hangs on the last move alone
            lowest[:, -1] = (LEAST_TRANSLATION - start.reshape(4, -1)[:, -1]) / self._whitener[-1, -1]
        bounds, options = [(low, None) for low in lowest.ravel()], {"maxiter": ITERATIONS, "ftol": 2e-5}
        return weights_at(minimize(loss, np.zeros(lowest.size), jac=True, bounds=bounds, options=options).x)
