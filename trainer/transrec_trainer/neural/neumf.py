"""Neural collaborative filtering (He et al., 2017): GMF, MLP, and NeuMF, which joins them."""

from abc import abstractmethod
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveInt
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.functional import softplus

from transrec.core.arrays import Floats
from transrec.serving.scorers.dot import DotScorer
from transrec.serving.scorers.network import NetworkScorer
from transrec_trainer.algorithm import Range
from transrec_trainer.neural.loop import Negatives, Penalty, Rate, SampledAlgorithm, Width
from transrec_trainer.neural.net import Net, exported, look_up, squares, table
from transrec_trainer.neural.pairs import Pairs
from transrec_trainer.neural.products import products

FIRST_LAYER_GAIN = 8
"""A vector is seen a few times an epoch and a layer in every step. With this gain, one rate suits both."""


class LogitNet(Net):
    def __init__(self, l2: float) -> None:
        super().__init__()
        self.l2 = l2

    @abstractmethod
    def logits(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """With the mean squared length of the vectors that the penalty is on."""

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.logits(users, items)[0]

    def loss(self, users: Tensor, items: Tensor) -> Tensor:
        """Binary cross-entropy."""
        logits, lengths = self.logits(users, items)
        return softplus(torch.cat([-logits[:1], logits[1:]])).mean() + self.l2 * lengths


class GMFNet(LogitNet):
    def __init__(self, n_users: int, n_items: int, dim: int, l2: float = 0) -> None:
        super().__init__(l2)
        self.users, self.items, self.output = table(n_users, dim), table(n_items, dim), nn.Linear(dim, 1)
        nn.init.ones_(self.output.weight)  # start as the dot product; three small factors would stall the first epochs

    def logits(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """The penalty is on h ⊙ q, or a growing h would undo it."""
        pq, pp, qq = products(self.users, users, self.items * self.output.weight, items)
        return pq + self.output.bias, pp.mean() + qq.mean()

    def scorer(self, pairs: Pairs) -> DotScorer:
        items = exported(self.items * self.output.weight)
        return DotScorer(exported(self.users), pairs.trained, items, logit_bias=self.output.bias.item())


class MLPNet(LogitNet):
    """The first layer is kept as a user half and an item half, so that neither is repeated for the other."""

    def __init__(self, pairs: Pairs, settings: "MLP") -> None:
        super().__init__(settings.l2)
        self.settings, self.random, dim = settings, pairs.random, settings.dim
        self.users, self.items = table(pairs.n_users, dim), table(pairs.n_items, dim)
        self.user_half, self.item_half = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim)
        self.second, self.third = nn.Linear(dim, dim // 2), nn.Linear(dim // 2, dim // 4)
        self.output = nn.Linear(dim // 4, 1)
        for half in (self.user_half, self.item_half):
            nn.init.orthogonal_(half.weight, FIRST_LAYER_GAIN)
        nn.init.zeros_(self.item_half.bias)
        for layer in (self.second, self.third):
            nn.init.kaiming_normal_(layer.weight)
            nn.init.ones_(layer.bias)  # so that no unit starts dead

    def logits(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """The penalty and the dropout are on the user's half, which has the fewest events to learn from."""
        user = self.user_half(look_up(self.users, users))
        lengths = squares(user) / len(users)
        if self.training and (dropout := self.settings.dropout):
            kept = torch.rand(user.shape, generator=self.random, device=user.device) >= dropout
            user = user * (kept / (1 - dropout))
        first = look_up(self.item_half(self.items), items).add_(user)
        return self.output(self.third(self.second(first.relu_()).relu_()).relu_()).squeeze(-1), lengths

    def scorer(self, pairs: Pairs, factors: GMFNet | None = None) -> NetworkScorer:
        users, bias = self.user_half(self.users), self.output.bias.item()
        item_factors = self.items[:, :0]
        if factors is not None:
            users, bias = torch.cat([users, factors.users], 1), bias + factors.output.bias.item()
            item_factors = factors.items * factors.output.weight
        users_alone = exported(users)
        owners = _mean_over(pairs.matrix.T, users_alone)
        counts, prior = pairs.matrix.sum(1)[:, None], self.settings.prior_items
        doubt = prior / np.maximum(counts + prior, 1)
        return NetworkScorer(
            users=users_alone + doubt * (_mean_over(pairs.matrix, owners) - users_alone),
            trained=pairs.trained,
            item_halves=exported(self.item_half(self.items)),
            item_factors=exported(item_factors),
            second=exported(self.second.weight.T),
            second_bias=exported(self.second.bias),
            third=exported(self.third.weight.T),
            third_bias=exported(self.third.bias),
            output=exported(self.output.weight[0]),
            output_bias=bias,
            owners=owners,
        )


def _mean_over(matrix: csr_array, vectors: Floats) -> Floats:
    """For each row, the mean vector of its columns, or 0 where it has none."""
    return (matrix @ vectors) / np.maximum(matrix.sum(1), 1)[:, None]


class NeuMFNet(LogitNet):
    """One linear output over both branches is the sum of an output over each."""

    def __init__(self, gmf: GMFNet, mlp: MLPNet) -> None:
        super().__init__(mlp.l2)
        self.gmf, self.mlp = gmf, mlp

    def logits(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        gmf, mlp = self.gmf.logits(users, items), self.mlp.logits(users, items)
        return gmf[0] + mlp[0], gmf[1] + mlp[1]

    def scorer(self, pairs: Pairs) -> NetworkScorer:
        return self.mlp.scorer(pairs, self.gmf)


class GMF(SampledAlgorithm):
    """The TransRec paper's "MF": the logit h·(p ⊙ q) + b."""

    name: ClassVar[str] = "gmf"

    negatives: Negatives = 4
    l2: Penalty = 0.002

    def net(self, pairs: Pairs) -> Net:
        return GMFNet(pairs.n_users, pairs.n_items, self.dim, self.l2)


class MLP(SampledAlgorithm):
    """p and q joined, through ReLU layers of d, d/2 and d/4 units, to a logit.

    The TransRec paper starts the layers at a deviation of 0.01, which lets almost no signal through three of them.
    Here they start larger. Neither paper has `dropout` or `prior_items`; without them, a short history is learned by
    heart and says little about other items.
    """

    name: ClassVar[str] = "mlp"

    dim: Width = 48
    learning_rate: Rate = 0.005
    negatives: Negatives = 2
    epochs: PositiveInt = 40
    l2: Penalty = 0.002
    dropout: Annotated[float, Field(ge=0, lt=1), Range(0, 0.6)] = 0.2
    prior_items: Annotated[float, Field(ge=0), Range(0, 30)] = 10
    """A trained user's vector is mixed with the one they would get as a new user, which weighs as this many items."""

    def net(self, pairs: Pairs) -> Net:
        return MLPNet(pairs, self)


class NeuMF(MLP):
    """GMF and MLP with separate vectors under one output, without pre-training."""

    name: ClassVar[str] = "neumf"

    def net(self, pairs: Pairs) -> Net:
        return NeuMFNet(GMFNet(pairs.n_users, pairs.n_items, self.dim), MLPNet(pairs, self))
