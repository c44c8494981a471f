"""Items that a model has not trained on are scored through the trained items most like them."""

from typing import NamedTuple

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.ids import UNKNOWN
from transrec.serving.catalogue import Catalogue
from transrec.serving.likeness import Likeness
from transrec.serving.model import Model
from transrec.serving.scorers.simd import kernel
from transrec.serving.selection import NO_ROWS

NEIGHBOURS = 20
MOST_AMENDED = 10_000
_SHARPNESS = 4
_LEADERS = 3
_FOLLOWERS = 3
_TRAINED, _UNDESCRIBED = 0, 1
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

    _neighbours: Rows  # these two are (slots, NEIGHBOURS)
    _cosines: Floats

    def __init__(self, model: Model, likeness: Likeness, earlier: "ColdItems | None" = None) -> None:
        """Given an earlier one for the same model, it finds neighbours only for the items edited since."""
        counts = model.trends.counts[: model.scorer.n_items, 0]
        trained = np.flatnonzero(counts > 0).astype(np.int32)
        size = max(len(counts) + 1, len(likeness.described))
        self._model, self.likeness = model, likeness
        self._stand_ins = np.full(size, UNKNOWN, np.int32)
        self._stand_ins[trained] = trained
        rows = np.flatnonzero(self._stand_ins[:-1] == UNKNOWN).astype(np.int32)

        # An item that is like no other is taken for one of the least known. So each has a slot of neighbours.
        described = rows[likeness.described.take(rows, mode="clip")] if len(trained) else NO_ROWS
        self._slots = np.where(self._stand_ins == UNKNOWN, _UNDESCRIBED, _TRAINED).astype(np.int32)
        self._slots[described] = np.arange(2, 2 + len(described))
        self._cold_bits = np.packbits(np.pad(self._slots != _TRAINED, (0, 16), "edge"), bitorder="little")[:-1]
        if earlier:
            was = np.r_[_TRAINED, _UNDESCRIBED, earlier._slots.take(described, mode="clip")]
            was[2:][np.isin(described, likeness.edited(earlier.likeness.stamps))] = _UNDESCRIBED
            self._neighbours, self._cosines = earlier._neighbours[was], earlier._cosines[was]
            sought = described[was[2:] == _UNDESCRIBED]
        else:
            least_known = np.resize(trained[np.argsort(counts[trained], kind="stable")[:NEIGHBOURS]], NEIGHBOURS)
            self._neighbours = np.tile(least_known, (2 + len(described), 1))
            self._cosines, sought = np.zeros(self._neighbours.shape, np.float32), described
        near, alike = likeness.nearest(sought, trained[likeness.described.take(trained, mode="clip")], NEIGHBOURS)
        slots, cosines = self._slots[sought], self._cosines
        self._neighbours[slots], cosines[slots] = np.where(alike > 0, near, self._neighbours[_UNDESCRIBED]), alike
        self._stand_ins[described] = np.where(cosines[2:, 0] > 0, self._neighbours[2:, 0], UNKNOWN)

        self._followers = np.full((size if len(described) else 1, _FOLLOWERS), UNKNOWN, np.int32)
        _follow_leaders(described, self._neighbours[2:], cosines[2:], self._followers)

    def amended(self, catalogue: Catalogue) -> "ColdItems":
        """Up to date with a later catalogue, unless so many items were edited that it is as quick to start anew."""
        if catalogue.attributes_digest == self.likeness.attributes_digest:
            return self
        edited = self.likeness.edited(catalogue.stamps)
        if len(edited) > MOST_AMENDED:
            return self
        return ColdItems(self._model, self.likeness.amended(catalogue, edited), self)

    def among(self, rows: Rows) -> Rows:
        """The places in `rows` of the cold items."""
        return _among(self._cold_bits, rows)

    def loan(self, rows: Rows, cold: Rows) -> Loan:
        """`cold` is what `among` gave for the rows."""
        return Loan(len(rows), *_lend(rows, cold, self._slots, self._neighbours, self._cosines))

    def followers(self, rows: Rows) -> Rows:
        """Cold items that are much like these."""
        if len(self._followers) == 1:
            return NO_ROWS
        followers = self._followers.take(rows, axis=0, mode="clip")
        return followers[followers != UNKNOWN]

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
    asked: Rows, cold: Rows, slots: Rows, neighbours: Rows, cosines: Floats
) -> tuple[Rows, Rows, Rows, Rows, Floats]:
    lenders, weights = np.empty((len(cold), NEIGHBOURS), np.int32), np.empty((len(cold), NEIGHBOURS), np.float32)
    rows, count, cells = np.empty(len(asked) + lenders.size, np.int32), len(asked), 1
    trained = np.empty(len(rows), np.int32)
    while cells < min(2 * len(rows), len(slots)):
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
        slot, total = slots[min(rows[place], len(slots) - 1)], np.float32(0)
        for rank in range(NEIGHBOURS):
            row = neighbours[slot, rank]
            cell = row & (cells - 1)
            if last_at[cell] == UNKNOWN or rows[last_at[cell]] != row:
                rows[count], trained[count], last_at[cell] = row, row, count
                count += 1
            lenders[line, rank] = last_at[cell]
            weights[line, rank] = cosines[slot, rank] ** _SHARPNESS + np.float32(1e-12)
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


@kernel
def _follow_leaders(rows: Rows, neighbours: Rows, cosines: Floats, followers: Rows) -> None:
    """Give each trained item the closest of the cold items that have it among their first neighbours."""
    closeness = np.zeros(followers.shape, np.float32)
    for line, row in enumerate(rows):
        for rank in range(_LEADERS):
            leader, cosine, follower = neighbours[line, rank], cosines[line, rank], row
            for place in range(_FOLLOWERS):
                if cosine > closeness[leader, place]:
                    closeness[leader, place], cosine = cosine, closeness[leader, place]
                    followers[leader, place], follower = follower, followers[leader, place]
