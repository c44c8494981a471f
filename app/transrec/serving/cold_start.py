"""Items that a model has not trained on are scored through the trained items most like them."""

from collections.abc import Callable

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


class ColdItems:
    """The arrays that go by row end in one entry that stands for every newer item: read them with `mode="clip"`."""

    _neighbours: Rows  # these two are (slots, NEIGHBOURS)
    _cosines: Floats

    def __init__(self, model: Model, likeness: Likeness, earlier: "ColdItems | None" = None) -> None:
        """Given an earlier one for the same model, it finds neighbours only for the items edited since."""
        counts = model.trends.counts[: model.scorer.n_items, 0]
        trained = np.flatnonzero(counts).astype(np.int32)
        size = max(len(counts) + 1, len(likeness.described))
        self._model, self.likeness = model, likeness
        self._stand_ins = np.full(size, UNKNOWN, np.int32)
        self._stand_ins[trained] = trained
        rows = np.flatnonzero(self._stand_ins[:-1] == UNKNOWN).astype(np.int32)

        # An item that is like no other is taken for one of the least known. So each has a slot of neighbours.
        described = rows[likeness.described.take(rows, mode="clip")] if len(trained) else NO_ROWS
        self._slots = np.where(self._stand_ins == UNKNOWN, _UNDESCRIBED, _TRAINED).astype(np.int32)
        self._slots[described] = np.arange(2, 2 + len(described))
        if earlier:
            was = np.r_[_TRAINED, _UNDESCRIBED, earlier._slots.take(described, mode="clip")]
            was[2:][np.isin(described, likeness.edited(earlier.likeness.stamps))] = _UNDESCRIBED
            self._neighbours, self._cosines = earlier._neighbours[was], earlier._cosines[was]
            sought = described[was[2:] == _UNDESCRIBED]
        else:
            least_known = np.resize(trained[np.argsort(counts[trained], kind="stable")[:NEIGHBOURS]], NEIGHBOURS)
            self._neighbours = np.tile(least_known, (2 + len(described), 1))
            self._cosines, sought = np.zeros(self._neighbours.shape, np.float32), described
        among, cosines = trained[likeness.described.take(trained, mode="clip")], self._cosines
        for slot, (near, alike) in zip(self._slots[sought], likeness.nearest(sought, among, NEIGHBOURS), strict=True):
            self._neighbours[slot, : len(near)], cosines[slot, : len(near)] = near, alike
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
        return _among(self._slots, rows)

    def neighbours(self, rows: Rows) -> tuple[Rows, Floats]:
        """For each cold item a line of trained items, and of weights that add up to 1."""
        slots = self._slots.take(rows, mode="clip")
        return _weighted(self._neighbours, self._cosines, slots)

    def borrow(self, rows: Rows, measure: Callable[[Rows], Floats]) -> Floats:
        """For each cold item, the weighted mean of a measure over its neighbours."""
        neighbours, weights = self.neighbours(rows)
        if neighbours.size < len(self._slots) // 4:
            return np.vecdot(measure(neighbours.ravel()).reshape(weights.shape), weights)
        distinct = np.flatnonzero(np.bincount(neighbours.ravel())).astype(np.int32)
        measured = np.zeros(len(self._slots), np.float32)
        measured[distinct] = measure(distinct)
        return np.vecdot(measured.take(neighbours), weights)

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
def _among(slots: Rows, rows: Rows) -> Rows:
    places, count = np.empty(len(rows), np.int64), 0
    for place, row in enumerate(rows):
        places[count] = place
        count += slots[min(row, len(slots) - 1)] != _TRAINED
    return places[:count]


@kernel
def _weighted(neighbours: Rows, cosines: Floats, slots: Rows) -> tuple[Rows, Floats]:
    near, weights = np.empty((len(slots), NEIGHBOURS), np.int32), np.empty((len(slots), NEIGHBOURS), np.float32)
    for line, slot in enumerate(slots):
        total = np.float32(0)
        for place in range(NEIGHBOURS):
            near[line, place] = neighbours[slot, place]
            weights[line, place] = cosines[slot, place] ** _SHARPNESS + np.float32(1e-12)
            total += weights[line, place]
        for place in range(NEIGHBOURS):
            weights[line, place] /= total
    return near, weights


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
