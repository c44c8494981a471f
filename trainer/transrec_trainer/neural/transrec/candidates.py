"""The items that a row's examples choose among: all of the row's targets, and a sample that stands for the rest.

What a user takes later in the row holds much of the softmax's mass, so counting those items exactly makes a
few hundred samples go a long way.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from transrec.core.arrays import Floats
from transrec_trainer.neural.transrec.examples import ROW_LENGTH, Batch

NEVER = -1e4
"""A logit that a softmax gives nothing to."""


class Candidates(NamedTuple):
    items: Tensor  # (rows, columns)
    corrections: Tensor  # (rows, columns): minus the log of the chance of being there; NEVER for a repeat
    labels: Tensor  # (rows, places): the column of each target
    seen_columns: Tensor  # (rows, places): the column of each event's own item
    seen_from: Tensor  # that column is left out at the places seen_from:seen_until
    seen_until: Tensor  # equal to seen_from where the item is no candidate


class Sampler:
    """Systematic sampling, half by popularity and half evenly. Items without events are never drawn."""

    def __init__(self, counts: Floats, size: int, ordered: bool, device: torch.device) -> None:
        known = counts > 0
        self._ordered, self.size = ordered, int(min(size, known.sum()))
        chances = counts / counts.sum() + known / known.sum()
        for _ in range(50):  # what a certain item cannot use goes to the others
            chances = np.minimum(1, chances * self.size / chances.sum())
        self._chances = torch.tensor(chances[known], device=device)
        self._known = torch.tensor(np.flatnonzero(known), device=device)
        self._corrections = torch.tensor(-np.log(np.where(known, chances, 1)), dtype=torch.float32, device=device)
        self._items, self._bounds = self._known.clone(), self._chances.cumsum(0)

    def shuffle(self) -> None:
        order = torch.randperm(len(self._known), device=self._known.device)
        self._items.copy_(self._known[order])
        self._bounds.copy_(self._chances[order].cumsum(0))

    def candidates(self, batch: Batch) -> Candidates:
        device = self._items.device
        points = torch.rand((len(batch.targets), 1), device=device, dtype=torch.float64)
        points = points + torch.arange(self.size, device=device)
        drawn = self._items[torch.searchsorted(self._bounds, points).clamp(max=len(self._items) - 1)]
        # The low bit sorts a target before a draw of the same item.
        keys = torch.cat([2 * batch.targets, 2 * drawn + 1], dim=1).sort(dim=1).values
        items = keys // 2
        repeated = functional.pad(items[:, 1:] == items[:, :-1], (1, 0))
        # Without order, a row's other targets are no harder than draws, and count best as if they were drawn.
        corrections = self._corrections[items] * (keys % 2 if self._ordered else 1)
        columns = torch.searchsorted(items, batch.items).clamp(max=items.shape[1] - 1)
        since = torch.arange(ROW_LENGTH, device=device).expand_as(columns) if self._ordered else batch.begins
        until = torch.where(items.gather(1, columns) == batch.items, batch.ends, since)
        labels = torch.searchsorted(items, batch.targets)
        return Candidates(items, torch.where(repeated, NEVER, corrections), labels, columns, since, until)
