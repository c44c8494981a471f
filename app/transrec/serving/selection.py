"""Sets of items that a list may draw on, and the picking of the best."""

from functools import cached_property

import numba
import numpy as np

from transrec.core.arrays import Floats, Mask, Rows

NO_ROWS = np.empty(0, np.int32)
_SORTED_DIRECTLY = 5_000


class Scope:
    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.bits = np.packbits(mask, bitorder="little")  # as FAISS reads them
        self.count = int(np.count_nonzero(mask))

    @cached_property
    def rows(self) -> Rows:
        return np.flatnonzero(self.mask).astype(np.int32)

    def without(self, rows: Rows) -> "Scope":
        mask = self.mask.copy()
        mask[rows[rows < len(mask)]] = False
        return Scope(mask)

    def admit(self, rows: Rows, banned: Rows) -> Rows:
        """The distinct rows that are in the scope and not banned. Both may hold rows of no item."""
        return _admit(rows, self.bits, banned)


def best(rows: Rows, scores: Floats, count: int) -> tuple[Rows, Floats]:
    """The rows with the highest scores, in order. Of two with the same score, the lower row is first."""
    if len(rows) > max(count, _SORTED_DIRECTLY):
        near = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        rows, scores = rows[near], scores[near]
    return _best(rows, scores, min(count, len(rows)))


@numba.njit(cache=True)
def _admit(rows: Rows, bits: Rows, banned: Rows) -> Rows:
    free, size = bits.copy(), 8 * len(bits)
    for row in banned:
        if 0 <= row < size:
            free[row >> 3] &= ~(1 << (row & 7))
    admitted, count = np.empty(len(rows), np.int32), 0
    for row in rows:
        if 0 <= row < size and free[row >> 3] & (1 << (row & 7)):
            free[row >> 3] &= ~(1 << (row & 7))
            admitted[count] = row
            count += 1
    return admitted[:count]


@numba.njit(cache=True)
def _best(rows: Rows, scores: Floats, count: int) -> tuple[Rows, Floats]:
    """An insertion sort that keeps `count` entries, with one spare place for those that fall off the end."""
    top, high = np.empty(count + 1, np.int32), np.empty(count + 1, np.float32)
    for entry in range(len(rows)):
        row, score, place = rows[entry], scores[entry], min(entry, count)
        while place and (score > high[place - 1] or (score == high[place - 1] and row < top[place - 1])):
            top[place], high[place] = top[place - 1], high[place - 1]
            place -= 1
        top[place], high[place] = row, score
    return top[:count], high[:count]
