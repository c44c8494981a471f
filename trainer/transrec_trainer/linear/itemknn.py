"""Item-based nearest neighbours (Deshpande and Karypis, 2004)."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.item_to_item import ItemToItemScorer
from transrec_trainer.algorithm import Range
from transrec_trainer.linear.kernels import Report, unit_rows
from transrec_trainer.linear.search import Choice, Searching, chosen
from transrec_trainer.linear.similarity import Measure, nearest, nearest_by_factors
from transrec_trainer.linear.svd import item_factors


class ItemKNN(Searching):
    """Every similarity reads the log as binary. The latent one takes its factors from a truncated SVD."""

    name: ClassVar[str] = "itemknn"

    similarity: Literal["conditional", "cosine", "jaccard", "correlation", "latent"] = "conditional"
    """How two items are compared. With `normalise_items`, `conditional` at alpha 0.5 is the cosine."""
    neighbours: Annotated[int | None, Field(ge=1, le=5000), Range(10, 1000, log=True)] = None
    """How many similar items each item keeps."""
    alpha: Annotated[float | None, Field(ge=0, le=1), Range(0, 1)] = None
    """For `conditional`: the power of a candidate's count that its similarity is divided by."""
    shrink: Annotated[float, Field(ge=0, le=1e9), Range(0, 200)] = 0
    """Added to the denominator, which damps similarities that rest on few users. `latent` has none."""
    factors: Annotated[int, Field(ge=1, le=512)] = 64
    """For `latent`: the rank of the factorisation."""
    normalise_users: bool | None = None
    """Scale each user's row to length 1 first, so that heavy users count less."""
    normalise_items: bool | None = None
    """Scale each item's kept similarities to sum to 1."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        damping = {"alpha": Choice(0.3, [[0.45, 0.6], [0.15, 0]])} if self.similarity == "conditional" else {}
        return damping | {
            "normalise_users": Choice(True, [[False]]),
            "normalise_items": Choice(True, [[False]]),
            "neighbours": Choice(100, [[300], [30, 10]]),
        }

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        weights = self._similarities(log.matrix, int(chosen(self.neighbours)), report)
        if self.normalise_items:
            weights.data /= np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
        return ItemToItemScorer(weights)

    def _similarities(self, matrix: csr_array, neighbours: int, report: Report) -> csr_array:
        rows = unit_rows(matrix) if self.normalise_users else matrix
        if self.similarity == "latent":
            return nearest_by_factors(item_factors(rows, self.factors, self.seed), neighbours, report)
        if self.similarity == "conditional":
            counts = matrix.sum(axis=0)
            measure = Measure(counts, counts ** chosen(self.alpha), self.shrink)
            return nearest(matrix.T, rows, measure, neighbours, report)
        squares = rows.power(2).sum(axis=0, dtype=np.float64)
        if self.similarity == "jaccard":
            measure = Measure(squares, squares, self.shrink, union=True)
        else:
            centre = rows.sum(axis=0) / np.sqrt(rows.shape[0]) if self.similarity == "correlation" else 0.0
            norms = np.sqrt(np.maximum(squares - np.square(centre), 0))
            measure = Measure(norms, norms, self.shrink, centre)
        return nearest(rows.T, rows, measure, neighbours, report)
