"""For items that a model has not trained on, the trained items most like them."""

from dataclasses import dataclass, replace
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
_NO_FOLLOWERS = np.full((1, _FOLLOWERS), UNKNOWN, np.int32)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """`trained` and `followers` go by row, and end in an entry that stands for every newer item."""

    trained: Mask
    rows: Rows
    nearest: Rows  # (1 + rows, NEIGHBOURS). An item that is like no other gets the first line: the least known
    cosines: Floats
    followers: Rows  # for each trained item, the closest of the rows that have it among their first neighbours

    def __post_init__(self) -> None:
        seal(self.nearest, self.cosines, self.followers)

    @classmethod
    def of(cls, model: Model, descriptions: Descriptions) -> Self:
        counts = model.trends.counts[: model.scorer.n_items, 0]
        trained = np.flatnonzero(counts > 0).astype(np.int32)
        least_known = np.resize(trained[np.argsort(counts[trained], kind="stable")[:NEIGHBOURS]], (1, NEIGHBOURS))
        none = cls(
            np.append(counts > 0, False), NO_ROWS, least_known, np.zeros((1, NEIGHBOURS), np.float32), _NO_FOLLOWERS
        )
        return none.amended(Likeness.of(descriptions), np.arange(len(descriptions.stamps), dtype=np.int32))

    def emptied(self) -> Self:
        return replace(self, rows=NO_ROWS, nearest=self.nearest[:1], cosines=self.cosines[:1], followers=_NO_FOLLOWERS)

    def amended(self, likeness: Likeness, edited: Rows) -> Self:
        """With neighbours found anew for those of the edited items that are cold."""
        sought = edited[~self.trained.take(edited, mode="clip")] if self.trained.any() else NO_ROWS
        found, near, alike = likeness.nearest(sought, self.trained, NEIGHBOURS)
        np.copyto(near, self.nearest[0], where=alike <= 0)
        kept = np.append(True, ~np.isin(self.rows, edited))
        rows = np.concatenate((self.rows[kept[1:]], found))
        nearest, cosines = np.concatenate((self.nearest[kept], near)), np.concatenate((self.cosines[kept], alike))
        followers = _followers(rows, nearest[1:], cosines[1:], len(self.trained)) if len(rows) else _NO_FOLLOWERS
        return replace(self, rows=rows, nearest=nearest, cosines=cosines, followers=followers)

    def stand_ins(self) -> Rows:
        """For each of the rows, the trained row most like it, or UNKNOWN."""
        return np.where(self.cosines[1:, 0] > 0, self.nearest[1:, 0], UNKNOWN)


@kernel
def _followers(rows: Rows, nearest: Rows, cosines: Floats, size: int) -> Rows:
    followers, closeness = np.full((size, _FOLLOWERS), UNKNOWN, np.int32), np.zeros((size, _FOLLOWERS), np.float32)
    for line, row in enumerate(rows):
        for rank in range(_LEADERS):
            leader, cosine, follower = nearest[line, rank], cosines[line, rank], row
            for place in range(_FOLLOWERS):
                if cosine > closeness[leader, place]:
                    closeness[leader, place], cosine = cosine, closeness[leader, place]
                    followers[leader, place], follower = follower, followers[leader, place]
    return followers
