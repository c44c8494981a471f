"""The settings that the regressions of an item on the others share, and first guesses at them."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, dia_array, diags_array

from transrec.core.interactions import Interactions
from transrec_trainer.algorithm import Range
from transrec_trainer.linear.search import Choice, Searching

GRAM_CELLS = 10**9
"""A fit's time grows with items × neighbours². The usual number of neighbours keeps that near this."""


def usual_l2(matrix: csr_array) -> float:
    """From how many users an item has."""
    return round(5 * max(1, matrix.nnz / _items_owned(matrix)) ** 0.5, 1)


def usual_neighbours(matrix: csr_array) -> int:
    return int(np.clip((GRAM_CELLS / _items_owned(matrix)) ** 0.5, 100, 500))


def damper(matrix: csr_array, damping: float) -> dia_array:
    """Multiplying by this weighs each row's squared error by its length to the power −damping.

    An entry's mean weight stays 1, so that the penalties keep their meaning.
    """
    lengths = np.diff(matrix.indptr).clip(1).astype(float)
    weights = lengths**-damping
    return diags_array(np.sqrt(weights / np.average(weights, weights=lengths)))


def _items_owned(matrix: csr_array) -> int:
    return max(1, int(np.count_nonzero(np.bincount(matrix.indices))))


class Regression(Searching):
    """The papers weigh every user's error alike, so that a few heavy users can decide the weights."""

    l2: Annotated[float | None, Field(gt=0, le=1e9), Range(1, 5000, log=True)] = None
    """The penalty on half the sum of the squared weights."""
    damping: Annotated[float | None, Field(ge=0, le=1), Range(0, 1)] = None
    """A user's error counts as their number of items to the power of minus this. The papers have 0."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        return {"l2": Choice.around(usual_l2(log.matrix)), "damping": Choice(0.5, [[0]])}


class SparseRegression(Regression):
    l1: Annotated[float | None, Field(ge=0, le=1e9), Range(0.01, 20, log=True)] = None
    """The penalty on the sum of the weights. Items with no more common users than this get no weight."""
    neighbours: Annotated[int | None, Field(ge=0, le=5000), Range(20, 1000, log=True)] = None
    """How many of an item's nearest neighbours may predict it; more for a bestseller. 0 allows all, which is exact."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        return {"l1": Choice(0.1, [[1, 3]]), "neighbours": Choice(usual_neighbours(log.matrix))} | super().choices(log)
