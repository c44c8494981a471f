"""TransRec as its paper has it, with p looked up by user."""

from dataclasses import dataclass

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.keyed import UserVectors
from transrec.serving.scorers.metric import fold_in_hinge
from transrec.serving.scorers.translation import TranslationScorer


@dataclass(frozen=True, eq=False)
class KeyedTranslationScorer(UserVectors, TranslationScorer):
    margin: float

    def encode(self, profile: Profile) -> Floats:
        return self.user_vector(profile)

    def new_user(self, liked: Rows) -> Floats:
        """Fitted with r held at the memory's mean, which keeps the problem convex."""
        return fold_in_hinge(self.items, liked, self.margin, self._mean_relation)
