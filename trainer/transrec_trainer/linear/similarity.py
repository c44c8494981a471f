"""Each item's nearest neighbours, by a measure that is a scaled sum over their common users."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats
from transrec_trainer.linear.kernels import Chunk, Report, Sparse, build_rows, compiled, product_row, sparse, strongest


class Measure(NamedTuple):
    """The similarity of owned item j to candidate i, from g = (left @ right)[j, i]:

    (g − centre[j] centre[i]) / (owned[j] candidate[i] + shrink), or with `union`,
    g / (owned[j] + candidate[i] − g + shrink).
    """

    owned: Floats
    candidate: Floats
    shrink: float = 0.0
    centre: Any = 0.0  # one number, or one for each item
    union: bool = False


def nearest(left: csr_array, right: csr_array, measure: Measure, neighbours: int, report: Report) -> csr_array:
    """Items by items: the largest positive similarities of each row, without the item itself.

    `left` is items by users and `right` users by items. Neither has a negative value.
    """
    n_items = right.shape[1]
    by_item, by_user, count = sparse(left), sparse(right), min(neighbours, n_items)
    owned, candidate = measure.owned.astype(np.float32), measure.candidate.astype(np.float32)
    typed = Measure(
        owned, candidate, float(measure.shrink), np.full(n_items, measure.centre, np.float32), measure.union
    )
    return build_rows(
        lambda first, stop: _nearest_rows(by_item, by_user, typed, count, first, stop), (n_items, n_items), report
    )


def nearest_by_factors(factors: Floats, neighbours: int, report: Report) -> csr_array:
    """As `nearest`, with the dot product of two items' float32 factors as their similarity."""
    catalogue = np.arange(len(factors), dtype=np.uint32)

    def nearest_rows(first: int, stop: int) -> Chunk:
        products = factors[first:stop] @ factors.T
        np.fill_diagonal(products[:, first:stop], 0)
        kept = [strongest(catalogue, row, neighbours) for row in products]
        lengths, indices = np.array(list(map(len, kept))), np.concatenate(kept).astype(np.int32)
        return lengths, indices, products[np.repeat(np.arange(len(kept)), lengths), indices]

    return build_rows(nearest_rows, (len(factors), len(factors)), report)


@compiled
def _nearest_rows(by_item: Sparse, by_user: Sparse, measure: Measure, count: int, first: int, stop: int) -> Chunk:
    owned, candidate, shrink, centre, union = measure
    sums, reached = np.zeros(len(owned), np.float32), np.empty(len(owned) + 1, np.uint32)
    room = (stop - first) * count
    lengths, indices, values = np.zeros(stop - first, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    filled = 0
    for item in range(first, stop):
        others = product_row(by_item, item, by_user, sums, reached)
        similarities = np.zeros(len(others), np.float32)
        for place, other in enumerate(others):
            common = sums[other]
            scale = owned[item] + candidate[other] - common if union else owned[item] * candidate[other]
            if other != item and scale > 0:
                similarities[place] = (common - centre[item] * centre[other]) / (scale + np.float32(shrink))
            sums[other] = similarities[place]
        for other in strongest(others, similarities, count):
            indices[filled], values[filled] = other, sums[other]
            filled += 1
            lengths[item - first] += 1
        for other in others:
            sums[other] = 0
    return lengths, indices[:filled].copy(), values[:filled].copy()
