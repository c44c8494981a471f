"""An item-to-item model of low rank: FISM."""

from dataclasses import dataclass
from typing import ClassVar

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.serving.scorers.base import Scorer


@dataclass(frozen=True, eq=False)
class ItemFactorScorer(Scorer[Floats]):
    log_odds: ClassVar[bool] = False

    owned: Floats  # (items, width), float32: what an item adds to a history
    items: Floats  # (items, width), float32: the item as a candidate
    bias: Floats
    alpha: float

    @property
    def n_items(self) -> int:
        return len(self.items)

    def encode(self, profile: Profile) -> Floats:
        liked = profile.history.liked()
        return self.owned[liked].sum(0) * max(len(liked), 1) ** -self.alpha

    def score(self, query: Floats, rows: Rows) -> Floats:
        return self.items.take(rows, 0) @ query + self.bias[rows]

    def parts(self, query: Floats, row: int) -> dict[str, float]:
        return {"affinity": float(self.items[row] @ query), "item_bias": float(self.bias[row])}
