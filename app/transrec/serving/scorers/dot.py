"""The dot product of a user's vector and an item's: BPR and GMF."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.keyed import UserVectors, fold_in, sample_pairs


@dataclass(frozen=True, eq=False)
class DotScorer(UserVectors, Scorer[Floats]):
    items: Floats  # (items, width), float32
    logit_bias: float | None = None  # set where each score is a logit (GMF); else only differences are (BPR)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def _typical_length(self) -> float:
        return float(np.median(np.linalg.norm(self.users[self.trained], axis=1)))

    def encode(self, profile: Profile) -> Floats:
        return self.user_vector(profile)

    def score(self, query: Floats, rows: Rows) -> Floats:
        return self.items.take(rows, 0) @ query + (self.logit_bias or 0.0)

    def new_user(self, liked: Rows) -> Floats:
        owned, unowned = (self.items[rows] for rows in sample_pairs(liked, self.n_items))
        if self.logit_bias is None:
            return fold_in(self.typical_user, self._typical_length, unowned - owned, 0.0, expit)
        offsets = np.repeat(np.array([-self.logit_bias, self.logit_bias], np.float32), len(owned))
        return fold_in(self.typical_user, self._typical_length, np.vstack([-owned, unowned]), offsets, expit)
