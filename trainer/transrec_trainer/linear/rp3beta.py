"""RP3beta: a random walk from item to user to item, damped for popular items (Paudel et al., 2016)."""

from typing import Annotated, ClassVar

from pydantic import Field
from scipy.sparse import csr_array, diags_array

from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.item_to_item import ItemToItemScorer
from transrec_trainer.algorithm import Range
from transrec_trainer.linear.kernels import Report, silent
from transrec_trainer.linear.search import Choice, Searching, chosen
from transrec_trainer.linear.similarity import Measure, nearest


def rp3beta_weights(
    matrix: csr_array,
    alpha: float = 1.0,
    beta: float = 0.3,
    neighbours: int = 200,
    report: Report = silent,
    by_candidate: bool = False,
) -> csr_array:
    """S[j, i] = Σ over users u of (P(j → u) P(u → i))^alpha / count(i)^beta, with a zero diagonal.

    The matrix is users by items and not negative. Each row of S keeps its largest, or with `by_candidate` each column.
    """
    counts, lengths = matrix.sum(axis=0), matrix.sum(axis=1)
    steps = matrix.power(alpha)
    shared = diags_array((lengths + (lengths == 0)) ** -alpha) @ steps
    if by_candidate:
        return nearest(steps.T, shared, Measure(counts**beta, counts**alpha), neighbours, report).T.tocsr()
    return nearest(steps.T, shared, Measure(counts**alpha, counts**beta), neighbours, report)


class RP3beta(Searching):
    name: ClassVar[str] = "rp3beta"

    alpha: Annotated[float, Field(ge=0.01, le=3), Range(0.2, 1.5)] = 1.0
    """The power of each step's probability. Below 1, heavy users count more."""
    beta: Annotated[float | None, Field(ge=0, le=2), Range(0, 1)] = None
    """The power of a candidate's count that its weight is divided by."""
    neighbours: Annotated[int | None, Field(ge=1, le=5000), Range(10, 1000, log=True)] = None
    """How many weights each item keeps."""
    by_candidate: bool | None = None
    """Keep the largest weights into each item rather than out of it, which damps popular candidates."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        return {
            "by_candidate": Choice(False, [[True]]),
            "beta": Choice(0.3, [[0.45, 0.6], [0.15, 0]]),
            "neighbours": Choice(200, [[600], [60, 20]]),
        }

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        beta, neighbours, by_candidate = chosen(self.beta), int(chosen(self.neighbours)), bool(self.by_candidate)
        return ItemToItemScorer(rp3beta_weights(log.matrix, self.alpha, beta, neighbours, report, by_candidate))
