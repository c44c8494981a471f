"""HOSLIM: SLIM in which a frequent pair of items predicts as well (Christakopoulou and Karypis, 2014)."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, eye_array, hstack, triu, vstack

from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.item_pairs import PairScorer, pairs_among
from transrec_trainer.algorithm import Range
from transrec_trainer.linear.kernels import Report, silent
from transrec_trainer.linear.regression import SparseRegression, damper
from transrec_trainer.linear.search import Choice, chosen
from transrec_trainer.linear.similarity import Measure, nearest
from transrec_trainer.linear.solver import solve

MAX_PARTNERS = 256
PAIRS_PER_EVENT = 2
SPARE_PAIRS = 200_000
"""Users may own so many pairs in all, for each event and besides. The rarest pairs give way."""


class HOSLIM(SparseRegression):
    """Itemsets are pairs. Their number is capped, as a long history holds the square of its length."""

    name: ClassVar[str] = "hoslim"

    support: Annotated[int | None, Field(ge=1, le=10**9), Range(5, 2000, log=True)] = None
    """How many users must own both items of a pair."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        # Long histories hold many pairs by chance.
        guess = max(50, 2 * log.matrix.nnz // log.n_users)
        return super().choices(log) | {
            "support": Choice(guess, [[2 * guess // 5, guess // 5], [3 * guess, 10 * guess]])
        }

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        matrix, weighing = log.matrix, damper(log.matrix, chosen(self.damping))
        pairs = frequent_pairs(matrix, chosen(self.support))
        # A pair may not predict its own members.
        itself, members = eye_array(log.n_items, format="csr"), pairs.tocoo()
        weights = solve(
            weighing @ hstack([matrix, _owners_of(pairs, matrix)], "csr"),
            weighing @ matrix,
            vstack([itself, itself[members.row] + itself[members.col]]),
            chosen(self.l1),
            chosen(self.l2),
            neighbours=self.neighbours or None,
            start=start.weights if isinstance(start, PairScorer) and len(start.partners) == pairs.nnz else None,
            report=report,
        )
        return PairScorer(weights, pairs.indptr, pairs.indices)


def _owners_of(pairs: csr_array, matrix: csr_array) -> csr_array:
    """Users by pairs."""
    histories = np.split(matrix.indices, matrix.indptr[1:-1])
    owned = [pairs_among(items, pairs.indptr, pairs.indices) for items in histories]
    starts = np.cumsum([0, *map(len, owned)])
    return csr_array((np.ones(starts[-1], np.float32), np.concatenate(owned), starts), (len(owned), pairs.nnz))


def frequent_pairs(matrix: csr_array, support: float) -> csr_array:
    """Items by items: the number of users of each frequent pair, in the row of its rarer item."""
    n_items = matrix.shape[1]
    common = nearest(matrix.T, matrix, Measure(np.ones(n_items), np.ones(n_items)), MAX_PARTNERS, silent)
    common.data[common.data < support] = 0
    pairs = triu(common.maximum(common.T))
    order = np.argsort(-pairs.data, kind="stable")
    kept = order[pairs.data[order].cumsum(dtype=np.int64) <= PAIRS_PER_EVENT * matrix.nnz + SPARE_PAIRS]
    one, other, users = pairs.row[kept], pairs.col[kept], matrix.sum(axis=0)
    # Finding a history's pairs reads its items' rows, so popular items should have short ones.
    members = np.where(users[one] <= users[other], [one, other], [other, one])
    return csr_array((pairs.data[kept], tuple(members)), (n_items, n_items))
