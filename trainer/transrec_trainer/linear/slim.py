"""SLIM: each item as a sparse, non-negative regression on the others (Ning and Karypis, 2011)."""

from scipy.sparse import csr_array, eye_array

from transrec_trainer.linear.kernels import Report, silent
from transrec_trainer.linear.solver import TOLERANCE, solve


def slim_weights(
    matrix: csr_array,
    l1: float,
    l2: float,
    *,
    neighbours: int | None = None,
    start: csr_array | None = None,
    tolerance: float = TOLERANCE,
    report: Report = silent,
) -> csr_array:
    """The S ≥ 0 with a zero diagonal that minimises |R − RS|² / 2 + l1 |S|₁ + l2 |S|² / 2.

    R is users by items and not negative. S[j, i] is the weight from owned item j to candidate i.
    """
    itself = eye_array(matrix.shape[1], format="csr")
    return solve(matrix, matrix, itself, l1, l2, neighbours=neighbours, start=start, tolerance=tolerance, report=report)
