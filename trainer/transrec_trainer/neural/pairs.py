"""A log's distinct user-item pairs on the device, and random draws from them."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

LARGEST_BATCH = 2**17
"""Pairs in one step. It bounds a step's memory, however large the log."""


class Pairs:
    """No draw waits for the device."""

    def __init__(self, matrix: csr_array, device: str, seed: int) -> None:
        self.matrix = matrix = matrix.sorted_indices()
        self.random = torch.Generator(device).manual_seed(seed)
        self.starts = torch.as_tensor(matrix.indptr, dtype=torch.int64, device=device)
        self.items = torch.as_tensor(matrix.indices, dtype=torch.int64, device=device)
        self.counts = self.starts.diff()
        self.users = torch.repeat_interleave(self.counts)
        self.n_users, self.n_items = matrix.shape
        unowned_below = self.items - (torch.arange(len(self), device=device) - self.starts[self.users])
        self._gaps = self.users * self.n_items + unowned_below

    def __len__(self) -> int:
        return len(self.items)

    @property
    def trained(self) -> np.ndarray:
        """Which users have a pair."""
        return np.diff(self.matrix.indptr) > 0

    def unowned(self, users: Tensor, count: int) -> Tensor:
        """(count, users): items drawn uniformly from those that each user lacks. Each must lack one.

        A user's k-th unowned item is k plus the number of their items that have at most k unowned ones
        below them, so one search replaces rounds of rejection.
        """
        users = users[:, None]
        draws = torch.rand(len(users), count, generator=self.random, device=users.device)
        places = (draws * (self.n_items - self.counts[users])).long()
        return (
            places + torch.searchsorted(self._gaps, users * self.n_items + places, right=True) - self.starts[users]
        ).T

    def batches(self, count: int, negatives: int, by_user: bool = False) -> Iterator[tuple[Tensor, Tensor]]:
        """One epoch: users, and (1 + negatives, users) items whose first row is owned.

        With `by_user` each user's pairs stay together, unless a batch ends among them.
        """
        items = torch.cat([self.items[None], self.unowned(self.users, negatives)])
        size, device = min(-(-len(self) // count), LARGEST_BATCH), self.items.device
        if by_user:
            turns = torch.randperm(self.n_users, generator=self.random, device=device)[self.users]
        else:  # Pairs that draw the same turn stay in order, so users' vectors are read as they lie in memory.
            turns = torch.randint(-(-len(self) // size), (len(self),), generator=self.random, device=device)
        for batch in turns.int().argsort(stable=True).split(size):
            yield self.users.index_select(0, batch), items.index_select(1, batch)
