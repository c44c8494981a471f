"""The item vectors and their optimiser, at a cost for each step that does not depend on the catalogue's size."""

import torch
from torch import Tensor

FORGETTING = 0.02
"""The share of its second moment that an item loses in a step."""


class ItemTable:
    """RMSprop with one second moment for each item, and decoupled weight decay.

    A step touches only the rows that have a gradient. Weight decay shrinks one shared scale, and a row's moment
    catches up on the steps that it missed when it is next touched, so the result is that of the dense update.
    """

    def __init__(self, vectors: Tensor, weight_decay: float) -> None:
        self._unscaled, self._scale = vectors, vectors.new_ones(())
        self.weight_decay = weight_decay
        self._moments = vectors.new_zeros(len(vectors))
        self._step = torch.zeros((), dtype=torch.int64, device=vectors.device)
        self._touched_at, self._places = self._step.new_zeros(len(vectors)), self._step.new_zeros(len(vectors))

    def vectors(self) -> Tensor:
        """All of them. Calling this now and then also keeps the scale from vanishing."""
        self._unscaled *= self._scale
        self._scale.fill_(1)
        return self._unscaled

    def read(self, rows: Tensor) -> Tensor:
        return self._unscaled.index_select(0, rows).mul_(self._scale)

    def update(self, rows: Tensor, gradients: Tensor, rate: Tensor) -> None:
        """Rows may repeat."""
        # Whichever mention of a row wins this write collects the row's whole gradient; the others get zero.
        self._places[rows] = torch.arange(len(rows), device=rows.device)
        places = self._places[rows]
        summed = torch.zeros_like(gradients).index_add_(0, places, gradients)
        self._step += 1
        kept = (1 - FORGETTING) ** (self._step - self._touched_at[rows])
        squares = torch.linalg.vector_norm(summed, dim=1).square() / summed.shape[1]
        moments = kept * self._moments[rows] + FORGETTING * squares[places]
        self._moments[rows], self._touched_at[rows] = moments, self._step
        self._scale *= 1 - rate * self.weight_decay
        spread = (moments / (1 - (1 - FORGETTING) ** self._step)).sqrt() + 1e-9
        self._unscaled.index_add_(0, rows, summed.mul_((-rate / self._scale / spread)[:, None]))
