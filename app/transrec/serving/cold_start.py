"""Items that a model has not trained on are scored through the trained items most like them."""

from collections.abc import Callable

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.ids import UNKNOWN
from transrec.serving.likeness import Likeness
from transrec.serving.model import Model
from transrec.serving.selection import NO_ROWS

NEIGHBOURS = 20
_SHARPNESS = 4
_LEADERS = 3
_FOLLOWERS = 3
_TRAINED, _UNDESCRIBED = 0, 1


class ColdItems:
    """The arrays that go by row end in one entry that stands for every newer item: read them with `mode="clip"`."""

    def __init__(self, model: Model, likeness: Likeness) -> None:
        counts = model.trends.counts[: model.scorer.n_items, 0]
        trained = np.flatnonzero(counts).astype(np.int32)
        size = max(len(counts) + 1, len(likeness.described))
        self._stand_ins = np.full(size, UNKNOWN, np.int32)
        self._stand_ins[trained] = trained
        self.rows = np.flatnonzero(self._stand_ins[:-1] == UNKNOWN).astype(np.int32)

        # An item that is like no other is taken for one of the least known. So each has a slot of neighbours.
        described = self.rows[likeness.described.take(self.rows, mode="clip")] if len(trained) else NO_ROWS
        self._slots = np.where(self._stand_ins == UNKNOWN, _UNDESCRIBED, _TRAINED).astype(np.int32)
        least_known = np.resize(trained[np.argsort(counts[trained], kind="stable")[:NEIGHBOURS]], NEIGHBOURS)
        self._neighbours = np.tile(least_known, (2 + len(described), 1))
        cosines = np.zeros(self._neighbours.shape, np.float32)
        among = trained[likeness.described.take(trained, mode="clip")]
        for slot, (near, alike) in enumerate(likeness.nearest(described, among, NEIGHBOURS), 2):
            self._neighbours[slot, : len(near)], cosines[slot, : len(near)] = near, alike
        weights = cosines**_SHARPNESS + np.float32(1e-12)
        self._weights = weights / weights.sum(axis=1, keepdims=True)
        self._slots[described] = np.arange(2, 2 + len(described))
        self._stand_ins[described] = np.where(cosines[2:, 0] > 0, self._neighbours[2:, 0], UNKNOWN)

        leaders, closeness = self._neighbours[2:, :_LEADERS].ravel(), cosines[2:, :_LEADERS].ravel()
        order = np.lexsort((-closeness, leaders))
        leaders, followers = leaders[order], described.repeat(_LEADERS)[order]
        places = np.arange(len(leaders)) - leaders.searchsorted(leaders)
        self._followers = np.full((size if len(described) else 1, _FOLLOWERS), UNKNOWN, np.int32)
        self._followers[leaders[places < _FOLLOWERS], places[places < _FOLLOWERS]] = followers[places < _FOLLOWERS]

    def among(self, rows: Rows) -> Rows:
        """The places in `rows` of the cold items."""
        return self._slots.take(rows, mode="clip").nonzero()[0]

    def neighbours(self, rows: Rows) -> tuple[Rows, Floats]:
        """For each cold item a line of trained items, and of weights that add up to 1."""
        slots = self._slots.take(rows, mode="clip")
        return self._neighbours[slots], self._weights[slots]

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
