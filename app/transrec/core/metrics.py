"""Ranking quality from the ranks of held-out items."""

import numpy as np

from transrec.core.arrays import Floats, Rows


def gains(ranks: Rows, k: int) -> dict[str, Floats]:
    """Each request's share of HR, nDCG and ARHR at k. Ranks count from 1."""
    hit = ranks <= k
    return {"hr": hit.astype(float), "ndcg": hit / np.log2(1 + ranks), "arhr": hit / ranks}
