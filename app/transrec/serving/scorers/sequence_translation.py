"""The scorer of the `transrec` algorithm."""

from dataclasses import dataclass

from transrec.core.arrays import Floats
from transrec.core.profile import Profile
from transrec.serving.scorers.history_encoder import HistoryEncoder
from transrec.serving.scorers.translation import TranslationScorer


@dataclass(frozen=True, eq=False)
class SequenceTranslationScorer(TranslationScorer):
    encoder: HistoryEncoder

    def encode(self, profile: Profile) -> Floats:
        return self.encoder.encode(profile, self.items)
