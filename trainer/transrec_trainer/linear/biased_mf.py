"""Matrix factorisation of ratings with user and item biases, by alternating least squares."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from transrec.core.arrays import Floats
from transrec.core.errors import TrainingFailed
from transrec.core.interactions import Interactions
from transrec.serving.scorers.ratings import RatingScorer
from transrec_trainer.algorithm import Algorithm, Range, Training
from transrec_trainer.linear.cells import last_values
from transrec_trainer.linear.kernels import Sparse, compiled, in_threads, sparse
from transrec_trainer.linear.svd import item_factors


class BiasedMF(Algorithm):
    """Ratings are standardised first, so the penalties suit any scale. Only the item side is kept.

    The mean is fixed at that of the training ratings, where the slides penalise it.
    """

    name: ClassVar[str] = "biased-mf"

    factors: Annotated[int, Field(ge=1, le=512), Range(8, 128, log=True)] = 31
    """The length of a user's and an item's vector."""
    sweeps: Annotated[int, Field(ge=1, le=1000)] = 8
    """How often to solve for every user and then every item."""
    l2: Annotated[float, Field(ge=0.001, le=1e6), Range(0.5, 30, log=True)] = 6.0
    """The penalty on the squares of a user's or an item's bias and factors."""
    l2_per_rating: Annotated[float, Field(ge=0, le=1e3), Range(0.005, 0.2, log=True)] = 0.04
    """What each of their ratings adds to that penalty."""

    def fit(self, log: Interactions, training: Training) -> RatingScorer:
        ratings = last_values(log.users, log.items, log.ratings, ~np.isnan(log.ratings), (log.n_users, log.n_items))
        if not ratings.nnz:
            raise TrainingFailed(
                "biased-mf predicts ratings, and no event to train on has one. "
                "Import events with a rating, or choose another algorithm."
            )
        given = ratings.data.astype(np.float64)
        mean, deviation = float(given.mean()), float(given.std()) or 1.0
        ratings.data = ((given - mean) / deviation).astype(np.float32)
        by_user, by_item = sparse(ratings), sparse(ratings.T)
        # Starting from the SVD takes fewer sweeps than starting at random.
        items = np.pad(item_factors(ratings, self.factors, self.seed), ((0, 0), (1, 0)))
        with threadpool_limits(1, "blas"):
            for sweep in range(self.sweeps):
                items = self.ridge_steps(by_item, self.ridge_steps(by_user, items))
                training.progress.report("fitting biased-mf", (sweep + 1) / self.sweeps)
        lowest, highest = float(given.min()), float(given.max())
        return RatingScorer(*_split(items), mean, deviation, lowest, highest, self.l2, self.l2_per_rating)

    def ridge_steps(self, ratings: Sparse, others: Floats) -> Floats:
        """The best [bias, factors] for each row of the ratings, given those of its columns."""
        biases, factors = _split(others)
        solved = np.zeros((len(ratings.starts) - 1, others.shape[1]), np.float32)
        in_threads(
            lambda first, stop: _solve_rows(ratings, biases, factors, self.l2, self.l2_per_rating, solved, first, stop),
            len(solved),
        )
        return solved


def _split(side: Floats) -> tuple[Floats, Floats]:
    """The biases, and the factors with a 1 in the biases' place, which the other side's bias multiplies."""
    factors = side.copy()
    factors[:, 0] = 1
    return side[:, 0].copy(), factors


@compiled
def _solve_rows(
    ratings: Sparse,
    biases: Floats,
    factors: Floats,
    l2: float,
    per_rating: float,
    solved: Floats,
    first: int,
    stop: int,
) -> None:
    width = factors.shape[1]
    for row in range(first, stop):
        start, count = np.int64(ratings.starts[row]), np.int64(ratings.starts[row + 1] - ratings.starts[row])
        if count == 0:
            continue
        rated, goal = np.empty((count, width), np.float32), solved[row]
        for place in range(count):
            other = ratings.indices[start + place]
            unexplained = ratings.values[start + place] - biases[other]
            for factor in range(width):
                rated[place, factor] = factors[other, factor]
                goal[factor] += unexplained * factors[other, factor]
        _solve_in_place(np.dot(rated.T, rated), np.float32(l2 + per_rating * count), goal)


@compiled
def _solve_in_place(gram: Floats, ridge: np.float32, goal: Floats) -> None:
    """Solve (gram + ridge I) x = goal. On systems this small, a call to LAPACK costs more than the elimination."""
    width = len(goal)
    for pivot in range(width):
        gram[pivot, pivot] += ridge
        above = gram[pivot].copy()
        for row in range(pivot + 1, width):
            times, below = above[row] / above[pivot], gram[row]
            goal[row] -= times * goal[pivot]
            for column in range(width):
                below[column] -= times * above[column]
    for pivot in range(width - 1, -1, -1):
        for column in range(pivot + 1, width):
            goal[pivot] -= gram[pivot, column] * goal[column]
        goal[pivot] /= gram[pivot, pivot]
