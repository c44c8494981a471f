"""Bayesian personalised ranking."""

from typing import ClassVar

from torch import Tensor
from torch.nn.functional import softplus

from transrec.serving.scorers.dot import DotScorer
from transrec_trainer.neural.loop import Penalty, SampledAlgorithm
from transrec_trainer.neural.net import Net, exported, look_up, squares, table
from transrec_trainer.neural.pairs import Pairs


class BPRNet(Net):
    def __init__(self, n_users: int, n_items: int, dim: int, l2: float) -> None:
        super().__init__()
        self.users, self.items, self.l2 = table(n_users, dim), table(n_items, dim), l2

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return (look_up(self.users, users) * look_up(self.items, items)).sum(-1)

    def loss(self, users: Tensor, items: Tensor) -> Tensor:
        p, q = look_up(self.users, users), look_up(self.items, items)
        scores = (p * q).sum(-1)
        return softplus(scores[1:] - scores[0]).mean() + self.l2 * (squares(p) + squares(q)) / len(users)

    def scorer(self, pairs: Pairs) -> DotScorer:
        return DotScorer(exported(self.users), pairs.trained, exported(self.items))


class BPR(SampledAlgorithm):
    """Rendle et al., 2009. Scores p·q, and minimises softplus(p·q_unowned − p·q_owned)."""

    name: ClassVar[str] = "bpr"

    l2: Penalty = 0.005

    def net(self, pairs: Pairs) -> Net:
        return BPRNet(pairs.n_users, pairs.n_items, self.dim, self.l2)
