"""Models that learn a vector for each user, and how they find one for a user they were not trained on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.profile import Profile

FOLD_IN_PAIRS = 512
FOLD_IN_STEPS = 25


@dataclass(frozen=True, eq=False)
class UserVectors(ABC):
    """The part of a scorer that is keyed by user."""

    keyed_by_user: ClassVar[bool] = True

    users: Floats  # (users, width), float32
    trained: Mask  # the users who had events to learn from

    @cached_property
    def typical_user(self) -> Floats:
        return self.users.mean(0, where=self.trained[:, None])

    def user_vector(self, profile: Profile) -> Floats:
        if 0 <= profile.row < len(self.trained) and self.trained[profile.row]:
            return self.users[profile.row]
        liked = profile.history.liked()
        return self.new_user(liked) if len(liked) else self.typical_user

    @abstractmethod
    def new_user(self, liked: Rows) -> Floats:
        """A vector for someone who likes those items, which are distinct, in order, and at least one."""


def sample_pairs(liked: Rows, n_items: int) -> tuple[Rows, Rows]:
    """Liked items, each beside a random other item. The same history always gives the same pairs."""
    owned = liked[np.arange(FOLD_IN_PAIRS) * len(liked) // FOLD_IN_PAIRS]
    drawn = np.random.default_rng(0).integers(n_items, size=FOLD_IN_PAIRS)
    unowned = ~np.isin(drawn, liked)
    return owned[unowned], drawn[unowned]


def fold_in(start: Floats, radius: float, rows: Floats, offsets: Floats | float, slope: Callable) -> Floats:
    """The vector p within that radius which minimises the sum of loss(rows·p + offsets), given the loss's slope.

    With the items frozen, the losses of BPR, GMF and CML all take this convex form. Steps have a set, shrinking
    length, so that no learning rate depends on the model's scale.
    """
    vector = start
    for step in range(FOLD_IN_STEPS):
        gradient = slope(rows @ vector + offsets) @ rows
        steepness = np.sqrt(gradient @ gradient)
        if not steepness:
            break
        vector = vector - gradient * (radius / (2 + step) / steepness)
        vector /= max(1, np.sqrt(vector @ vector) / radius)
    return vector
