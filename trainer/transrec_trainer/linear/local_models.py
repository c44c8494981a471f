"""Fitting a global SLIM model together with a local one for each group of rows."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from transrec.core.arrays import Floats, Rows
from transrec_trainer.linear.kernels import Report, silent
from transrec_trainer.linear.solver import TOLERANCE, solve


def local_weights(
    matrix: csr_array,
    groups: Rows,
    shares: Floats,
    penalties: Sequence[tuple[float, float]],
    *,
    neighbours: int | None = None,
    start: csr_array | None = None,
    tolerance: float = TOLERANCE,
    report: Report = silent,
) -> csr_array:
    """The global S above each group's, such that row u is rebuilt as r_u (shares[u] S + (1 − shares[u]) S_group).

    `penalties` holds l1 and l2 for the global model, then for each group's.
    """
    n_items = matrix.shape[1]
    local = (diags_array(1 - shares) @ matrix).tocoo()
    shape = (matrix.shape[0], (len(penalties) - 1) * n_items)
    by_group = csr_array((local.data, (local.row, local.col + n_items * groups[local.row])), shape)
    features = hstack([diags_array(shares) @ matrix, by_group], "csr")
    itself = vstack([eye_array(n_items, format="csr")] * len(penalties))
    l1, l2 = np.repeat(penalties, n_items, axis=0).T
    return solve(
        features, matrix, itself, l1, l2, neighbours=neighbours, start=start, tolerance=tolerance, report=report
    )
