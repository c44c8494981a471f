"""Bayesian personalised ranking."""

from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn.functional import softplus

from transrec.serving.scorers.dot import DotScorer
from transrec_trainer.neural.loop import Negatives, Penalty, Rate, SampledAlgorithm
from transrec_trainer.neural.net import Net, exported, table
from transrec_trainer.neural.pairs import Pairs
from transrec_trainer.neural.products import products


class BPRNet(Net):
    def __init__(self, n_users: int, n_items: int, dim: int, l2: float) -> None:
        super().__init__()
        self.users, self.items, self.l2 = table(n_users, dim), table(n_items, dim), l2

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return products(self.users, users, self.items, items).pq

    def loss(self, users: Tensor, items: Tensor) -> Tensor:
        pq, pp, qq = products(self.users, users, self.items, items)
        return softplus(pq[1:] - pq[0]).mean() + self.l2 * (pp.mean() + qq[0].mean() + qq[1:].mean())

    def scorer(self, pairs: Pairs) -> DotScorer:
        return DotScorer(exported(self.users), pairs.trained, exported(self.items))


class BPR(SampledAlgorithm):
    """Rendle et al., 2009. Scores p·q, and minimises softplus(p·q_unowned − p·q_owned)."""

    name: ClassVar[str] = "bpr"

    learning_rate: Rate = 0.02
    negatives: Negatives = 2
    epochs: PositiveInt = 30
    patience: NonNegativeInt = 4
    l2: Penalty = 0.01

    def net(self, pairs: Pairs) -> Net:
        return BPRNet(pairs.n_users, pairs.n_items, self.dim, self.l2)
