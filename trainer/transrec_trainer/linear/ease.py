"""EASE: each item as a ridge regression on the others, solved in closed form (Steck, 2019)."""

from typing import ClassVar

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Rows
from transrec.core.errors import TrainingFailed
from transrec.core.interactions import Interactions
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.dense_weights import DenseScorer
from transrec_trainer.algorithm import Rehearsal, Training
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.linear.kernels import Report, compiled, gram_rows, sparse
from transrec_trainer.linear.regression import Regression, damper, usual_l2
from transrec_trainer.linear.search import Choice, chosen
from transrec_trainer.memory import free_bytes

COPIES = 3
"""A run holds the rehearsal's weights, the final ones, and a copy of those while it saves them."""
MAX_ITEMS_TO_SEARCH = 8000
TILE = 64


class EASE(Regression):
    name: ClassVar[str] = "ease"

    def choices(self, log: Interactions) -> dict[str, Choice]:
        # With no other limit on its weights, it needs a stronger penalty than SLIM.
        choices = super().choices(log) | {"l2": Choice.around(5 * usual_l2(log.matrix))}
        quick = len(_items_in(log)) <= MAX_ITEMS_TO_SEARCH
        return {name: choice if quick else Choice(choice.guess) for name, choice in choices.items()}

    def fit(self, log: Interactions, training: Training) -> Scorer:
        _check_memory(log)
        return super().fit(log, training)

    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal:
        _check_memory(holdout.log)
        return super().rehearse(holdout, training)

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        items = _items_in(log)
        matrix = damper(log.matrix, chosen(self.damping)) @ log.matrix[:, items]
        return DenseScorer(ease_weights(matrix, chosen(self.l2), report), items, log.n_items)


def ease_weights(matrix: csr_array, l2: float, report: Report) -> Floats:
    """The B with a zero diagonal that minimises |R − RB|² + l2 |B|², computed in one float32 matrix."""
    gram = gram_rows(sparse(matrix.T), sparse(matrix), np.arange(matrix.shape[1]))
    gram[np.diag_indices_from(gram)] += l2
    report(0.1)
    factor, failed = lapack.spotrf(gram.T, overwrite_a=True, clean=False)
    if failed:
        raise TrainingFailed(f"l2: {l2:g} is too small to tell this log's items apart. Raise it, or leave it unset.")
    report(0.4)
    inverse = lapack.spotri(factor, overwrite_c=True)[0].T
    _regressions_from(inverse)
    report(1.0)
    return inverse


@compiled
def _regressions_from(inverse: Floats) -> None:
    """Turn the lower triangle of C into the whole of B, where B[j, i] = −C[j, i] / C[i, i]."""
    size = len(inverse)
    scales = np.empty(size, np.float32)
    for item in range(size):
        scales[item], inverse[item, item] = -1 / inverse[item, item], 0
    for first in range(0, size, TILE):  # a band of columns at a time, so that their mirror image stays in cache
        for row in range(first, size):
            for column in range(first, min(first + TILE, row)):
                value = inverse[row, column]
                inverse[row, column], inverse[column, row] = value * scales[column], value * scales[row]


def _items_in(log: Interactions) -> Rows:
    """Those that someone showed interest in, or the first where there is none."""
    return np.flatnonzero(np.bincount(log.matrix.indices if log.matrix.nnz else [0]))


def _check_memory(log: Interactions) -> None:
    count, free = len(_items_in(log)), free_bytes()
    if (needed := COPIES * 4 * count**2) > free:
        raise TrainingFailed(
            f"ease needs {needed / 1e9:.1f} GB for {count:,} items, and {free / 1e9:.1f} GB are free. "
            "Train slim instead, which ranks about as well and stays sparse."
        )
