"""TransRec exactly as its paper gives it."""

from typing import Annotated, ClassVar

from pydantic import Field
from torch import Tensor

from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.keyed_translation import KeyedTranslationScorer
from transrec_trainer.algorithm import Range
from transrec_trainer.neural.cml import Margin, MetricNet
from transrec_trainer.neural.loop import Averaging, Negatives, Rate, SampledAlgorithm
from transrec_trainer.neural.net import Net, exported, look_up, table
from transrec_trainer.neural.pairs import Pairs
from transrec_trainer.neural.products import products


class PaperNet(MetricNet):
    def __init__(self, n_users: int, n_items: int, dim: int, margin: float, slots: int, own_relation: bool) -> None:
        super().__init__(n_users, n_items, dim, margin)
        self.keys, self.memory, self.own_relation = table(slots, dim), table(slots, dim), own_relation

    def relation(self, p: Tensor, q: Tensor) -> Tensor:
        return ((p * q) @ self.keys.T).softmax(-1) @ self.memory

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        p, q = look_up(self.users, users), look_up(self.items, items)
        gaps = p + self.relation(p, q) - q
        return -(gaps * gaps).sum(-1)

    def loss(self, users: Tensor, items: Tensor) -> Tensor:
        if self.own_relation:
            return super().loss(users, items)
        p = look_up(self.users, users)
        translated = p + self.relation(p, look_up(self.items, items[0]))
        return self.hinge(products(translated, None, self.items, items).distances)

    def scorer(self, pairs: Pairs) -> Scorer:
        return KeyedTranslationScorer(
            users=exported(self.users),
            trained=pairs.trained,
            items=exported(self.items),
            keys=exported(self.keys),
            memory=exported(self.memory),
            margin=self.margin,
        )


class TransRecPaper(SampledAlgorithm):
    """Tay, Luu and Hui, "Translational Recommender Networks". CML with the distance ‖p + r − q‖².

    r = softmax((p ⊙ q) Kᵀ) M. In training an unowned item borrows the owned item's r; when ranking, every
    candidate has its own, as the owned item is then unknown. Only the item of a pair is corrupted.

    The defaults suit short histories and a CPU. The paper's are dim=100, learning_rate=0.001, negatives=1,
    margin=0.2, slots=20, epochs=500 and patience=50.
    """

    name: ClassVar[str] = "transrec-paper"

    learning_rate: Rate = 0.005
    negatives: Negatives = 4
    averaging: Averaging = 0
    margin: Margin = 0.8
    slots: Annotated[int, Field(ge=1, le=256), Range(5, 100, log=True)] = 5
    """Rows of the memory."""
    own_relation: bool = False
    """Train each unowned item with its own r, which the paper does not."""

    def net(self, pairs: Pairs) -> Net:
        return PaperNet(pairs.n_users, pairs.n_items, self.dim, self.margin, self.slots, self.own_relation)
