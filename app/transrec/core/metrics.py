"""Ranking quality from the ranks of held-out items, and how sure those figures are."""

import numpy as np
from pydantic import BaseModel

from transrec.core.arrays import Floats, Mask, Rows

RESAMPLES = 1000
CONFIDENCE = 0.95


class Quality(BaseModel, frozen=True, use_attribute_docstrings=True):
    """Figures at a cut-off k, as fractions. A request hopes to be shown one held-out item."""

    hr: float
    """The share of requests whose item is in the top k."""
    ndcg: float
    """The mean of 1 / log2(1 + rank), a miss counting 0."""
    arhr: float
    """The mean of 1 / rank, a miss counting 0."""
    recall: float
    """The share of a user's held-out items that were found, averaged over users."""
    coverage: float
    """The share of the catalogue that is in someone's top k."""
    head_hr: float | None = None
    """HR on the fewest items that cover half of the training events. Null where no request is for one."""
    tail_hr: float | None = None
    """HR on all other items."""
    requests: int = 0


class Interval(BaseModel, frozen=True):
    """A figure with its 95% interval."""

    mean: float
    low: float
    high: float


def gains(ranks: Rows, k: int) -> dict[str, Floats]:
    """Each request's share of HR, nDCG and ARHR at k. Ranks count from 1."""
    hit = ranks <= k
    return {"hr": hit.astype(float), "ndcg": hit / np.log2(1 + ranks), "arhr": hit / ranks}


def rank_of(scores: Floats, target: int) -> int:
    """The target's place among the scores, from 1. Ties and NaNs count against it."""
    return len(scores) - int(np.count_nonzero(scores < scores[target]))


def head_items(counts: Floats) -> Mask:
    """The fewest items that cover half of the counts."""
    order = np.argsort(-counts, kind="stable")
    head = np.zeros(len(counts), bool)
    head[order] = np.cumsum(counts[order]) - counts[order] < counts.sum() / 2
    return head


def totals_by_user(values: Floats, users: Rows) -> tuple[Floats, Rows]:
    """The sum and the number of the values of each user who has any."""
    _, groups, counts = np.unique(users, return_inverse=True, return_counts=True)
    return np.bincount(groups, values), counts


def bootstrap(values: Floats, users: Rows, seed: int = 0) -> Interval:
    """The mean of the values. Whole users are resampled, as one user's requests are not independent."""
    if not len(values):
        return Interval(mean=0, low=0, high=0)
    sums, counts = totals_by_user(values, users)
    random = np.random.default_rng(seed)
    draws = (random.integers(len(sums), size=len(sums)) for _ in range(RESAMPLES))
    means = [sums[drawn].sum() / counts[drawn].sum() for drawn in draws]
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Interval(mean=values.mean(), low=low, high=high)
