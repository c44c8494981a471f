"""RP3beta: a random walk from item to user to item, damped for popular items (Paudel et al., 2016)."""

from scipy.sparse import csr_array, diags_array

from transrec_trainer.linear.kernels import Report, silent
from transrec_trainer.linear.similarity import Measure, nearest


def rp3beta_weights(
    matrix: csr_array, alpha: float = 1.0, beta: float = 0.3, neighbours: int = 200, report: Report = silent
) -> csr_array:
    """S[j, i] = Σ over users u of (P(j → u) P(u → i))^alpha / count(i)^beta, the largest of each row.

    The matrix is users by items and not negative. The diagonal of S is zero.
    """
    counts, lengths = matrix.sum(axis=0), matrix.sum(axis=1)
    steps = matrix.power(alpha)
    to_items = diags_array((lengths + (lengths == 0)) ** -alpha) @ steps
    return nearest(steps.T, to_items, Measure(counts**alpha, counts**beta, 0 * counts), neighbours, report)
