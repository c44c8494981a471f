"""Factored item similarity models."""

from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from transrec.serving.scorers.item_factors import ItemFactorScorer
from transrec_trainer.algorithm import Range
from transrec_trainer.neural.loop import Negatives, Penalty, SampledAlgorithm
from transrec_trainer.neural.net import Net, exported, look_up, squares, table
from transrec_trainer.neural.pairs import Pairs
from transrec_trainer.neural.products import products


class FISMNet(Net):
    def __init__(self, pairs: Pairs, settings: "FISM") -> None:
        super().__init__()
        self.pairs, self.settings = pairs, settings
        self.owned, self.items = table(pairs.n_items, settings.dim), table(pairs.n_items, settings.dim)
        self.user_bias = nn.Parameter(torch.zeros(pairs.n_users))
        self.item_bias = nn.Parameter(torch.zeros(pairs.n_items))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        counts = self.pairs.counts[users]
        offsets = counts.cumsum(0) - counts
        shifts = torch.repeat_interleave(self.pairs.starts[users] - offsets, counts)
        histories = self.pairs.items[shifts + torch.arange(len(shifts), device=users.device)]
        sums = embedding_bag(histories, self.owned, offsets, mode="sum")
        affinity = products(sums, None, self.items, items).pq
        return self._scale(counts) * affinity + look_up(self.item_bias, items)

    def training_scores(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """The scores without the user's bias, and the squared lengths of the vectors behind them.

        One sum serves all of a user's pairs in the batch, which are their whole history unless the batch's edge cuts
        it. An owned item is left out of its own sum, or it would learn to predict itself. The rmse loss scores an
        unowned item on the whole sum, as serving does; the auc loss compares both items on the same sum.
        """
        _, groups, counts = users.unique_consecutive(return_inverse=True, return_counts=True)
        sums = embedding_bag(items[0], self.owned, counts.cumsum(0) - counts, mode="sum")
        whole, own = products(sums, groups, self.items, items), products(self.owned, items[0], self.items, items)
        scores = self._scale(counts - 1)[groups] * (whole.pq - own.pq)
        if self.settings.loss == "rmse":
            scores = torch.cat([scores[:1], self._scale(counts)[groups] * whole.pq[1:]])
        return scores + look_up(self.item_bias, items), own.pp.sum() + own.qq.sum()

    def loss(self, users: Tensor, items: Tensor) -> Tensor:
        scores, lengths = self.training_scores(users, items)
        biases = squares(look_up(self.item_bias, items))
        if self.settings.loss == "rmse":
            user_bias = look_up(self.user_bias, users)
            errors = torch.cat([scores[:1] - 1, scores[1:]]) + user_bias
            biases = biases + squares(user_bias)
        else:
            errors = 1 - (scores[0] - scores[1:])
        return (squares(errors) + self.settings.l2 * lengths + self.settings.bias_l2 * biases) / (2 * len(users))

    def scorer(self, pairs: Pairs) -> ItemFactorScorer:
        return ItemFactorScorer(
            exported(self.owned), exported(self.items), exported(self.item_bias), self.settings.alpha
        )

    def _scale(self, counts: Tensor) -> Tensor:
        return counts.clamp(min=1).float() ** -self.settings.alpha


class FISM(SampledAlgorithm):
    """Kabbur, Ning and Karypis, 2013. Scores b_i + n^−alpha (the sum of p_j over the n owned items)·q_i.

    The paper trains by plain SGD from a uniform start; this uses the shared loop's Adam and normal start.
    """

    name: ClassVar[str] = "fism"
    by_user: ClassVar[bool] = True

    loss: Literal["rmse", "auc"] = "rmse"
    """Squared error against 1 and 0, or against a gap of 1 between an owned and an unowned item."""
    alpha: Annotated[float, Field(ge=0, le=1), Range(0, 1)] = 0.5
    """0 sums the history and 1 averages it."""
    negatives: Negatives = 4
    l2: Penalty = 0.01
    bias_l2: Annotated[float, Field(ge=0), Range(0.001, 10, log=True)] = 0.1
    """The weight of the L2 penalty on a batch's biases."""

    def net(self, pairs: Pairs) -> Net:
        return FISMNet(pairs, self)
