"""Neural collaborative filtering (He et al., 2017): GMF, MLP, and NeuMF, which joins them."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from transrec.serving.scorers.dot import DotScorer
from transrec.serving.scorers.network import NetworkScorer, mean_of_owners
from transrec_trainer.neural.loop import Negatives, SampledAlgorithm, Width
from transrec_trainer.neural.net import Net, exported, look_up, table
from transrec_trainer.neural.pairs import Pairs
from transrec_trainer.neural.products import products


class LogitNet(Net):
    def loss(self, users: Tensor, items: Tensor) -> Tensor:
        """Binary cross-entropy."""
        logits = self(users, items)
        return softplus(torch.cat([-logits[:1], logits[1:]])).mean()


class GMFNet(LogitNet):
    def __init__(self, n_users: int, n_items: int, dim: int) -> None:
        super().__init__()
        self.users, self.items, self.output = table(n_users, dim), table(n_items, dim), nn.Linear(dim, 1)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return products(self.users, users, self.items * self.output.weight, items).pq + self.output.bias

    def scorer(self, pairs: Pairs) -> DotScorer:
        items = exported(self.items * self.output.weight)
        return DotScorer(exported(self.users), pairs.trained, items, logit_bias=self.output.bias.item())


class MLPNet(LogitNet):
    """The first layer is kept as a user half and an item half, so that neither is repeated for the other."""

    def __init__(self, n_users: int, n_items: int, dim: int) -> None:
        super().__init__()
        self.users, self.items = table(n_users, dim), table(n_items, dim)
        self.user_half, self.item_half = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim)
        self.second, self.third = nn.Linear(dim, dim // 2), nn.Linear(dim // 2, dim // 4)
        self.output = nn.Linear(dim // 4, 1)
        for layer in (self.item_half, self.second, self.third):
            nn.init.zeros_(layer.bias)  # a random bias would drown the small vectors and leave units dead
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        first = self.user_half(look_up(self.users, users)) + self.item_half(look_up(self.items, items))
        return self.output(self.third(self.second(first.relu()).relu()).relu()).squeeze(-1)

    def scorer(self, pairs: Pairs, factors: GMFNet | None = None) -> NetworkScorer:
        users, bias = self.user_half(self.users), self.output.bias
        item_factors = self.items[:, :0]
        if factors is not None:
            users, bias = torch.cat([users, factors.users], 1), bias + factors.output.bias
            item_factors = factors.items * factors.output.weight
        return NetworkScorer(
            users=exported(users),
            trained=pairs.trained,
            item_halves=exported(self.item_half(self.items)),
            item_factors=exported(item_factors),
            second=exported(self.second.weight.T),
            second_bias=exported(self.second.bias),
            third=exported(self.third.weight.T),
            third_bias=exported(self.third.bias),
            output=exported(self.output.weight[0]),
            output_bias=bias.item(),
            owners=mean_of_owners(exported(users), pairs.matrix),
        )


class NeuMFNet(LogitNet):
    """One linear output over both branches is the sum of an output over each."""

    def __init__(self, n_users: int, n_items: int, dim: int) -> None:
        super().__init__()
        self.gmf, self.mlp = GMFNet(n_users, n_items, dim), MLPNet(n_users, n_items, dim)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.gmf(users, items) + self.mlp(users, items)

    def scorer(self, pairs: Pairs) -> NetworkScorer:
        return self.mlp.scorer(pairs, self.gmf)


class GMF(SampledAlgorithm):
    """The TransRec paper's "MF": the logit h·(p ⊙ q) + b."""

    name: ClassVar[str] = "gmf"

    dim: Width = 32
    negatives: Negatives = 4

    def net(self, pairs: Pairs) -> Net:
        return GMFNet(pairs.n_users, pairs.n_items, self.dim)


class MLP(SampledAlgorithm):
    """p and q joined, through ReLU layers of d, d/2 and d/4 units, to a logit.

    The layers start at He's scale. The TransRec paper starts them at a deviation of 0.01, which lets almost no
    signal through three of them.
    """

    name: ClassVar[str] = "mlp"

    dim: Width = 32
    negatives: Negatives = 4

    def net(self, pairs: Pairs) -> Net:
        return MLPNet(pairs.n_users, pairs.n_items, self.dim)


class NeuMF(SampledAlgorithm):
    """GMF and MLP with separate vectors under one output, without pre-training."""

    name: ClassVar[str] = "neumf"

    dim: Width = 32
    negatives: Negatives = 4

    def net(self, pairs: Pairs) -> Net:
        return NeuMFNet(pairs.n_users, pairs.n_items, self.dim)
