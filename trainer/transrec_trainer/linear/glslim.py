"""GLSLIM: a global SLIM model, and one for each cluster of users (Christakopoulou and Karypis, 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Rows
from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.local_models import ClusterScorer
from transrec_trainer.algorithm import Range
from transrec_trainer.linear.kernels import Report, in_threads, silent, unit_rows
from transrec_trainer.linear.local_models import local_weights
from transrec_trainer.linear.regression import SparseRegression, damper
from transrec_trainer.linear.search import Choice, chosen

SETTLED = 0.01
"""The rounds end when no more than this share of users change cluster."""
CLUSTERING_ROUNDS = 10


@dataclass(frozen=True)
class Round:
    scorer: ClusterScorer
    clusters: Rows  # each user's best under that scorer
    shares: Floats


class GLSLIM(SparseRegression):
    """It departs from the paper in three ways.

    The first clusters come from k-means by cosine, not CLUTO. A user's cluster and share are worked out from
    their history on each request. And the global share has a floor: a short history is rebuilt best by
    predicting nothing, so without one it would pick whichever local model knows least about it.
    """

    name: ClassVar[str] = "glslim"

    clusters: Annotated[int, Field(ge=1, le=100), Range(2, 50, log=True)] = 5
    """The number of local models."""
    local_penalty: Annotated[float | None, Field(gt=0, le=1e6), Range(0.1, 30, log=True)] = None
    """The local models' l1 and l2, as a multiple of the global model's."""
    least_global_share: Annotated[float | None, Field(ge=0, le=1), Range(0, 1)] = None
    """The floor of a user's global share. The paper has 0."""
    rounds: Annotated[int, Field(ge=1, le=100)] = 3
    """At most how often to fit the models and then move the users."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        floor = Choice(0.5, [[0.7, 0.9], [0.3]])
        return {"least_global_share": floor} | super().choices(log) | {"local_penalty": Choice.around(1, steps=1)}

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        for fitted in self.alternate(log.matrix, report):
            scorer = fitted.scorer
        return scorer

    def alternate(self, matrix: csr_array, report: Report = silent) -> Iterator[Round]:
        l1, l2, local, least = map(chosen, (self.l1, self.l2, self.local_penalty, self.least_global_share))
        penalties = [(l1, l2)] + [(local * l1, local * l2)] * self.clusters
        histories = np.split(matrix.indices, matrix.indptr[1:-1])
        damped = damper(matrix, chosen(self.damping)) @ matrix
        clusters = cosine_clusters(matrix, self.clusters, self.seed)
        shares, weights = np.full(len(histories), max(0.5, least)), None
        for turn in range(self.rounds):
            weights = local_weights(
                damped,
                clusters,
                shares,
                penalties,
                neighbours=self.neighbours or None,
                start=weights,
                report=lambda done, turn=turn: report((turn + done) / self.rounds),  # type: ignore[misc]
            )
            fitted = _move_users(ClusterScorer(weights, float(least)), histories, clusters, shares)
            yield fitted
            if np.mean(fitted.clusters != clusters) <= SETTLED:
                return
            clusters, shares = fitted.clusters, fitted.shares


def cosine_clusters(matrix: csr_array, count: int, seed: int) -> Rows:
    """Spherical k-means on the rows, from a random partition."""
    rows = unit_rows(matrix)
    clusters = np.random.default_rng(seed).integers(count, size=rows.shape[0])
    for _ in range(CLUSTERING_ROUNDS):
        members = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))), (count, len(clusters)))
        clusters = (rows @ unit_rows(members @ rows).T.toarray()).argmax(axis=1)
    return clusters


def _move_users(scorer: ClusterScorer, histories: list[Rows], clusters: Rows, shares: Floats) -> Round:
    def best_mixes(first: int, stop: int) -> list[tuple[int, float]]:
        return [scorer.best_mix(histories[user], clusters[user], shares[user]) for user in range(first, stop)]

    moved, new_shares = zip(*chain.from_iterable(in_threads(best_mixes, len(histories))), strict=True)
    return Round(scorer, np.array(moved), np.array(new_shares))
