"""For items that a model has not trained on, the trained items most like them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.ids import UNKNOWN
from transrec.serving.likeness import Descriptions, Likeness
from transrec.serving.model import Model
from transrec.serving.scorers.simd import kernel, seal
from transrec.serving.selection import NO_ROWS

NEIGHBOURS = 20
_LEADERS = 3
_FOLLOWERS = 3


@dataclass(frozen=True, eq=False)
class Neighbours:
    trained: Mask  # by row, with a last entry that stands for every newer item
    rows: Rows
    nearest: Rows  # (1 + rows, NEIGHBOURS). An item that is like no other gets the first line: the least known
    cosines: Floats
    leaders: Rows  # in order, the trained items that are among some row's first neighbours
    followers: Rows  # (leaders, _FOLLOWERS): the closest of those rows

    def __post_init__(self) -> None:
        seal(self.nearest, self.cosines, self.leaders, self.followers)

    @classmethod
    def of(cls, model: Model, descriptions: Descriptions) -> Self:
        counts = model.trends.counts[: model.scorer.n_items, 0]
        trained = np.flatnonzero(counts > 0).astype(np.int32)
        least_known = np.resize(trained[np.argsort(counts[trained], kind="stable")[:NEIGHBOURS]], (1, NEIGHBOURS))
        cosines = np.zeros((1, NEIGHBOURS), np.float32)
        none = cls._with_followers(np.append(counts > 0, False), NO_ROWS, least_known, cosines)
        return none.amended(Likeness.of(descriptions), np.arange(len(descriptions.stamps), dtype=np.int32))

    @classmethod
    def _with_followers(cls, trained: Mask, rows: Rows, nearest: Rows, cosines: Floats) -> Self:
        leaders, places = np.unique(nearest[1:, :_LEADERS], return_inverse=True)
        followers = _followers(rows, places, cosines[1:, :_LEADERS].copy(), len(leaders))
        return cls(trained, rows, nearest, cosines, leaders, followers)

    def emptied(self) -> Self:
        return self._with_followers(self.trained, NO_ROWS, self.nearest[:1], self.cosines[:1])

    def amended(self, likeness: Likeness, edited: Rows) -> Self:
        """With neighbours found anew for those of the edited items that are cold."""
        sought = edited[~self.trained.take(edited, mode="clip")] if self.trained.any() else NO_ROWS
        found, near, alike = likeness.nearest(sought, self.trained, NEIGHBOURS)
        np.copyto(near, self.nearest[0], where=alike <= 0)
        kept = np.append(True, ~np.isin(self.rows, edited))
        rows = np.concatenate((self.rows[kept[1:]], found))
        nearest, cosines = np.concatenate((self.nearest[kept], near)), np.concatenate((self.cosines[kept], alike))
        return self._with_followers(self.trained, rows, nearest, cosines)

    def following(self, rows: Rows) -> Rows:
        """Cold items that are much like these."""
        return _following(rows, self.leaders, self.followers) if len(self.rows) else NO_ROWS

    def stand_ins(self) -> Rows:
        """For each of the rows, the trained row most like it, or UNKNOWN."""
        return np.where(self.cosines[1:, 0] > 0, self.nearest[1:, 0], UNKNOWN)


@kernel
def _followers(rows: Rows, leaders: Rows, cosines: Floats, size: int) -> Rows:
    followers, closeness = np.full((size, _FOLLOWERS), UNKNOWN, np.int32), np.zeros((size, _FOLLOWERS), np.float32)
    for line, row in enumerate(rows):
        for rank in range(_LEADERS):
            leader, cosine, follower = leaders[line, rank], cosines[line, rank], row
            for place in range(_FOLLOWERS):
                if cosine > closeness[leader, place]:
                    closeness[leader, place], cosine = cosine, closeness[leader, place]
                    followers[leader, place], follower = follower, followers[leader, place]
    return followers


@kernel
def _following(rows: Rows, leaders: Rows, followers: Rows) -> Rows:
    found, count = np.empty(len(rows) * _FOLLOWERS, np.int32), 0
    for row in rows:
        place = np.searchsorted(leaders, row)
        if place < len(leaders) and leaders[place] == row:
            for follower in followers[place]:
                found[count] = follower
                count += follower != UNKNOWN
    return found[:count]
