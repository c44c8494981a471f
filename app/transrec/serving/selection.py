"""Sets of items that a list may draw on, and the picking of the best."""

from functools import cached_property

import numba
import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.cutoff import cutoff

NO_ROWS = np.empty(0, np.int32)
_SORTED_DIRECTLY = 5_000


class Scope:
    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.bits = np.packbits(mask, bitorder="little")  # as FAISS reads them
        self._free = self.bits.copy()  # `_admit` marks it and puts it back, holding the interpreter's lock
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
        return _admit(rows, self._free, banned)


def best(rows: Rows, scores: Floats, count: int) -> tuple[Rows, Floats]:
    """The rows with the highest scores, in order. Of two with the same score, the lower row is first."""
    if len(rows) > max(count, _SORTED_DIRECTLY):
        near = np.flatnonzero(scores >= cutoff(scores, count))
        rows, scores = rows[near], scores[near]
    return _best(rows, scores, min(count, len(rows)))


@numba.njit(cache=True, nogil=True)
def best_of_each(starts: Rows, rows: Rows, scores: Floats, top: Rows, high: Floats) -> None:
    """`best` for each line of a sparse matrix, written to the start of that line of `top` and `high`."""
    for line in range(len(top)):
        first, last = starts[line], starts[line + 1]
        found, theirs = _best(rows[first:last], scores[first:last], min(top.shape[1], last - first))
        for place in range(len(found)):
            top[line, place], high[line, place] = found[place], theirs[place]


@numba.njit(cache=True)
def _admit(rows: Rows, free: Rows, banned: Rows) -> Rows:
    taken, count, first = np.empty(len(banned) + len(rows), np.int32), 0, 0
    for place in range(len(taken)):
        row = banned[place] if place < len(banned) else rows[place - len(banned)]
        if 0 <= row < 8 * len(free) and free[row >> 3] & (1 << (row & 7)):
            free[row >> 3] ^= 1 << (row & 7)
            taken[count] = row
            count += 1
            first += place < len(banned)
    for row in taken[:count]:
        free[row >> 3] |= 1 << (row & 7)
    return taken[first:count]


@numba.njit(cache=True, nogil=True)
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
