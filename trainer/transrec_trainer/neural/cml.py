"""Collaborative metric learning."""

from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.metric import MetricScorer
from transrec_trainer.algorithm import Range
from transrec_trainer.neural.loop import SampledAlgorithm
from transrec_trainer.neural.net import Net, exported, table
from transrec_trainer.neural.pairs import Pairs
from transrec_trainer.neural.products import products

Margin = Annotated[
    float, Field(gt=0, description="How much nearer an owned item must be, in squared distance."), Range(0.1, 2)
]


class MetricNet(Net):
    def __init__(self, n_users: int, n_items: int, dim: int, margin: float) -> None:
        super().__init__()
        self.users, self.items, self.margin = table(n_users, dim), table(n_items, dim), margin

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return -products(self.users, users, self.items, items).distances

    def loss(self, users: Tensor, items: Tensor) -> Tensor:
        return self.hinge(-self(users, items))

    def hinge(self, distance: Tensor) -> Tensor:
        return (self.margin + distance[0] - distance[1:]).relu().mean()

    @torch.no_grad()
    def constrain(self) -> None:
        for vectors in (self.users, self.items):
            vectors.div_(vectors.norm(dim=1, keepdim=True).clamp_(min=1))

    def scorer(self, pairs: Pairs) -> Scorer:
        return MetricScorer(exported(self.users), pairs.trained, exported(self.items), self.margin)


class CML(SampledAlgorithm):
    """Hsieh et al., 2017. Scores −‖p − q‖², with a hinge loss and every vector kept in the unit ball.

    As in the TransRec paper, it has no rank weights and no covariance or feature term.
    """

    name: ClassVar[str] = "cml"

    margin: Margin = 1.0

    def net(self, pairs: Pairs) -> Net:
        return MetricNet(pairs.n_users, pairs.n_items, self.dim, self.margin)
