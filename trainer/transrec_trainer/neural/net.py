"""What the shared training loop asks of a model."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from transrec.core.arrays import Floats
from transrec.serving.scorers.base import Scorer
from transrec_trainer.neural.pairs import Pairs

START_DEVIATION = 0.01


class Net(nn.Module, ABC):
    """`users` is (batch,) and `items` is (candidates, batch). In a loss, the first candidate is the owned one."""

    @abstractmethod
    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Each candidate's score, as it would be served."""

    @abstractmethod
    def loss(self, users: Tensor, items: Tensor) -> Tensor: ...

    def constrain(self) -> None:
        """Put the weights back within their bounds after a step."""

    @abstractmethod
    def scorer(self, pairs: Pairs) -> Scorer: ...


class Adam:
    """torch's fused Adam. Its own class would first import the compiler, which takes longer than many a fit."""

    def __init__(self, net: Net, rate: float) -> None:
        self._weights, self._rate = list[Tensor](net.parameters()), rate
        self._means, self._squares = ([torch.zeros_like(weights) for weights in self._weights] for _ in range(2))
        self._steps = [weights.new_zeros(()) for weights in self._weights]

    def descend(self, loss: Tensor) -> None:
        found = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        gradients = [gradient.contiguous() for gradient in found]  # the kernel ignores strides
        with torch.no_grad():
            adam(
                self._weights, gradients, self._means, self._squares, [], self._steps, fused=True,
                lr=self._rate, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False,
            )  # fmt: skip


def table(rows: int, width: int) -> nn.Parameter:
    return nn.Parameter(START_DEVIATION * torch.randn(rows, width))


def look_up(vectors: Tensor, rows: Tensor) -> Tensor:
    # On a CPU, index_select's gradient is two to three times as fast as that of indexing or of nn.Embedding.
    return vectors.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def squares(values: Tensor) -> Tensor:
    return values.flatten() @ values.flatten()


def exported(weights: Tensor) -> Floats:
    return weights.numpy(force=True).copy()
