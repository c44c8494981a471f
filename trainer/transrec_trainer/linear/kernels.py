"""What the compiled item-to-item methods share: sparse rows, one row of a product, and threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import csr_array, diags_array, sparray

from transrec.core.arrays import Floats, Rows

CHUNK = 128
"""Rows in one task: small enough to keep every thread busy and to stop soon after an interrupt."""

compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

Report = Callable[[float], None]
"""Hears the share of the work that is done, and may raise to stop it."""

Chunk = tuple[Rows, Rows, Floats]
"""Consecutive sparse rows: the length of each, then their indices and values end to end."""


class Sparse(NamedTuple):
    """A CSR matrix for compiled code. Unsigned indices spare it the check for a negative one."""

    starts: Rows
    indices: Rows
    values: Floats


def sparse(matrix: sparray) -> Sparse:
    rows = csr_array(matrix)
    return Sparse(rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32), rows.data.astype(np.float32))


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return diags_array(1 / (lengths + (lengths == 0))) @ matrix


def silent(done: float) -> None:
    pass


def in_threads(task: Callable[[int, int], object], count: int, report: Report = silent) -> list:
    """The result of task(start, stop) for each chunk of range(count), in order whatever the number of threads."""
    starts, results = range(0, count, CHUNK), []
    pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    try:
        for result in pool.map(lambda start: task(start, min(start + CHUNK, count)), starts):
            results.append(result)
            report(len(results) / len(starts))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def build_rows(task: Callable[[int, int], Chunk], shape: tuple[int, int], report: Report = silent) -> csr_array:
    """The matrix whose rows start:stop are task(start, stop)."""
    lengths, indices, values = map(np.concatenate, zip(*in_threads(task, shape[0], report), strict=True))
    starts = np.append(0, lengths.cumsum())
    return csr_array((values, indices, starts.astype(np.int32 if len(values) < 2**31 else np.int64)), shape)


def gram_rows(by_column: Sparse, by_row: Sparse, rows: Rows) -> Floats:
    """Those rows of X'X, dense, given X' and X."""
    product = np.zeros((len(rows), len(by_column.starts) - 1), np.float32)

    def fill(first: int, stop: int) -> None:
        for place in range(first, stop):
            add_product(by_column, rows[place], by_row, product[place])

    in_threads(fill, len(rows))
    return product


@compiled
def add_product(left: Sparse, row: int, right: Sparse, sums: Floats) -> None:
    """Add that row of left @ right to `sums`."""
    starts, indices, values = right
    for entry in range(left.starts[row], left.starts[row + 1]):
        middle, weight = left.indices[entry], left.values[entry]
        for other in range(starts[middle], starts[middle + 1]):
            sums[indices[other]] += weight * values[other]


@compiled
def product_row(left: Sparse, row: int, right: Sparse, sums: Floats, reached: Rows) -> Rows:
    """Put that row of left @ right in `sums`, which must hold zeros, and return where it is not zero.

    No value may be negative. `reached` is room for one index more than `sums` has.
    """
    starts, indices, values = right
    middles = left.indices[left.starts[row] : left.starts[row + 1]]
    count, work = 0, np.int64(0)
    for middle in middles:
        work += np.int64(starts[middle + 1] - starts[middle])
    if work > len(sums):
        add_product(left, row, right, sums)
        return not_zero(sums, reached)
    for entry in range(left.starts[row], left.starts[row + 1]):
        middle, weight = left.indices[entry], left.values[entry]
        for other in range(starts[middle], starts[middle + 1]):
            index = indices[other]
            before = sums[index]
            after = before + weight * values[other]
            sums[index], reached[count] = after, index
            count += (before == 0) & (after != 0)
    return reached[:count]


@compiled
def not_zero(values: Floats, room: Rows) -> Rows:
    """Their places, at the start of `room`."""
    count = 0
    for index in range(len(values)):
        room[count] = index
        count += values[index] != 0
    return room[:count]


@compiled
def strongest(indices: Rows, strengths: Floats, count: int) -> Rows:
    """The indices with the `count` largest positive float32 strengths, in no order. A tie goes to the earlier."""
    bits = strengths.view(np.int32)
    keys, size = np.empty(len(bits), np.int64), 0
    for place in range(len(bits)):
        keys[size] = np.int64(bits[place]) << 32 | (0xFFFFFFFF - place)  # positive floats sort as their bits
        size += bits[place] > 0
    low, high = 0, size
    while low < count < high:  # quickselect, with a partition that has no branch to mispredict
        middle = (low + high) // 2
        pivot, keys[middle] = keys[middle], keys[high - 1]
        edge = low
        for place in range(low, high - 1):
            key = keys[place]
            keys[place], keys[edge] = keys[edge], key
            edge += key > pivot
        keys[high - 1] = keys[edge]
        keys[edge] = pivot
        low, high = (edge + 1, high) if edge < count else (low, edge)
    chosen = np.empty(min(size, count), np.uint32)
    for place in range(len(chosen)):
        chosen[place] = indices[0xFFFFFFFF - (keys[place] & 0xFFFFFFFF)]
    return chosen
