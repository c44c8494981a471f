"""Items that a model has not trained on are scored through the trained items most like them."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.ids import UNKNOWN
from transrec.serving.catalogue import Catalogue
from transrec.serving.likeness import Descriptions, Likeness
from transrec.serving.neighbours import NEIGHBOURS, Neighbours
from transrec.serving.scorers.simd import kernel

MOST_AMENDED, _SHARE_AMENDED = 10_000, 20
_MOST_COMPARED_WELL = 200
_SHARPNESS = 4
_UNPROVEN = 1
"""In log-odds: the most that a new item loses to its neighbours for want of events."""


class Loan(NamedTuple):
    """What it takes to measure some rows, of which the cold borrow from their neighbours."""

    size: int  # how many rows were asked for
    rows: Rows  # those, then the neighbours that are not among them
    trained: Rows  # the same, with 0 for each cold row
    cold: Rows  # the places of the cold rows
    lenders: Rows  # for each of them, a line of its neighbours' places
    weights: Floats  # and of weights that add up to 1

    def settle(self, scores: Floats, popularity: Floats, levels: Floats) -> Floats:
        """The scores of the rows asked for, from those of `trained` and the popularity of `rows`.

        An item has its neighbours' appeal, and is taken for a little less popular until its own events say more.
        """
        _score_cold(scores, popularity, levels, self.rows, self.cold, self.lenders, self.weights)
        return scores[: self.size]


class ColdItems:
    """The arrays that go by row end in one entry that stands for every newer item: read them with `mode="clip"`."""

    def __init__(self, descriptions: Descriptions, whole: Neighbours) -> None:
        self.likeness = Likeness.of(descriptions)
        self.rough = False  # whether so many new items came at once that each was compared with too few others
        self._whole, self._later = whole, whole.emptied()
        self._cold_bits = np.packbits(np.pad(~whole.trained, (0, 16), "edge"), bitorder="little")[:-1]
        size = max(len(whole.trained), len(descriptions.stamps) + 1)
        self._lines = np.zeros(size, np.int32)  # of each cold item's neighbours. A negative one is of the later
        self._lines[whole.rows] = 1 + np.arange(len(whole.rows))
        self._stand_ins = np.full(size, UNKNOWN, np.int32)
        trained = np.flatnonzero(whole.trained)
        self._stand_ins[trained] = trained
        self._stand_ins[whole.rows] = whole.stand_ins()

    def amended(self, catalogue: Catalogue, allowance: int = 0) -> Self:
        """Up to date with a later catalogue, unless so many items were edited that it is as quick to start anew."""
        if catalogue.attributes_digest == self.likeness.attributes_digest:
            return self
        edited = self.likeness.edited(catalogue)
        if len(edited) > allowance + max(MOST_AMENDED, len(catalogue) // _SHARE_AMENDED):
            return self
        new, more = copy(self), (0, max(0, len(catalogue) + 1 - len(self._lines)))
        new.likeness = self.likeness.amended(catalogue, edited)
        new._later = later = self._later.amended(new.likeness, edited)
        new._lines, new._stand_ins = np.pad(self._lines, more, "edge"), np.pad(self._stand_ins, more, "edge")
        cold = edited[self.among(edited)]
        new.rough |= bool(np.count_nonzero(new._lines[later.rows] == 0) > _MOST_COMPARED_WELL)
        new._lines[cold], new._stand_ins[cold] = 0, UNKNOWN
        new._lines[later.rows], new._stand_ins[later.rows] = -1 - np.arange(len(later.rows)), later.stand_ins()
        return new

    def among(self, rows: Rows) -> Rows:
        """The places in `rows` of the cold items."""
        return _among(self._cold_bits, rows)

    def loan(self, rows: Rows, cold: Rows) -> Loan:
        """`cold` is what `among` gave for the rows."""
        whole, later = self._whole, self._later
        lent = _lend(rows, cold, self._lines, (whole.nearest, later.nearest), (whole.cosines, later.cosines))
        return Loan(len(rows), *lent)

    def followers(self, rows: Rows) -> Rows:
        found = self._whole.following(rows)
        return np.concatenate((found, self._later.following(rows))) if len(self._later.rows) else found

    def stand_ins(self, rows: Rows) -> Rows:
        """Each row if it is trained, else the trained row most like it, else UNKNOWN."""
        return self._stand_ins.take(rows, mode="clip")

    def readable(self, history: History) -> History:
        """The history in terms of trained items."""
        if not len(self.among(history.items)):
            return history
        items = self.stand_ins(history.items)
        return History(items, history.times, history.interest, history.ratings)[items != UNKNOWN]


@kernel
def _among(bits: Rows, rows: Rows) -> Rows:
    """Bits, as they stay in cache."""
    places, count = np.empty(len(rows), np.int64), 0
    for place, row in enumerate(rows):
        places[count] = place
        count += bits[min(row >> 3, len(bits) - 1)] >> (row & 7) & 1
    return places[:count]


@kernel
def _lend(
    asked: Rows, cold: Rows, lines: Rows, nearest: tuple[Rows, Rows], cosines: tuple[Floats, Floats]
) -> tuple[Rows, Rows, Rows, Rows, Floats]:
    lenders, weights = np.empty((len(cold), NEIGHBOURS), np.int32), np.empty((len(cold), NEIGHBOURS), np.float32)
    rows, count, cells = np.empty(len(asked) + lenders.size, np.int32), len(asked), 1
    trained = np.empty(len(rows), np.int32)
    while cells < min(2 * len(rows), len(lines)):
        cells *= 2
    last_at = np.empty(cells, np.int32)  # by a row's low bits. Where two collide, one is merely measured twice
    for cell in range(cells):
        last_at[cell] = UNKNOWN
    for place, row in enumerate(asked):
        rows[place] = trained[place] = row
        last_at[row & (cells - 1)] = place
    for place in cold:
        trained[place], last_at[rows[place] & (cells - 1)] = 0, UNKNOWN
    for line, place in enumerate(cold):
        own, total = lines[min(rows[place], len(lines) - 1)], np.float32(0)
        near, alike = nearest[int(own < 0)][abs(own)], cosines[int(own < 0)][abs(own)]
        for rank in range(NEIGHBOURS):
            row = near[rank]
            cell = row & (cells - 1)
            if last_at[cell] == UNKNOWN or rows[last_at[cell]] != row:
                rows[count], trained[count], last_at[cell] = row, row, count
                count += 1
            lenders[line, rank] = last_at[cell]
            weights[line, rank] = alike[rank] ** _SHARPNESS + np.float32(1e-12)
            total += weights[line, rank]
        for rank in range(NEIGHBOURS):
            weights[line, rank] /= total
    return rows[:count], trained[:count], cold, lenders, weights


@kernel
def _score_cold(
    scores: Floats, popularity: Floats, levels: Floats, rows: Rows, cold: Rows, lenders: Rows, weights: Floats
) -> None:
    for line, place in enumerate(cold):
        appeal, change = np.float32(0), popularity[place]
        for rank, lender in enumerate(lenders[line]):
            appeal += weights[line, rank] * scores[lender]
            change -= weights[line, rank] * popularity[lender]
        # A blend may weigh a count below zero, and having no events must not lift an item above its neighbours.
        if levels[rows[place], 0] == 0:
            change = min(change, np.float32(0))
        scores[place] = appeal + max(change, np.float32(-_UNPROVEN))
