"""One step of training, from the stream on the device to updated weights, with nothing read back by the host."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from transrec_trainer import ranks
from transrec_trainer.neural.transrec.candidates import Candidates, Sampler
from transrec_trainer.neural.transrec.examples import ROW_LENGTH, Batch, Examples
from transrec_trainer.neural.transrec.item_table import ItemTable
from transrec_trainer.neural.transrec.network import Network

MOST_SHRINKAGE = 10
"""Of the log of the item table's scale, before it is applied. float32 ends near 87."""


@dataclass(frozen=True)
class Acceleration:
    """For CUDA. With all three off, a step is plain eager PyTorch."""

    bf16: bool = False
    compile: bool = False
    graphs: bool = False


class Step:
    """Under torchrun, every rank lays out the same epoch and takes its share of each batch's rows."""

    def __init__(
        self,
        network: Network,
        table: ItemTable,
        examples: Examples,
        sampler: Sampler,
        rows: int,
        weight_decay: float,
        acceleration: Acceleration,
    ) -> None:
        self._table, self._examples, self._sampler, self._acceleration = table, examples, sampler, acceleration
        device = network.keys.device
        rank, self._ranks = (distributed.get_rank(), distributed.get_world_size()) if ranks.several() else (0, 1)
        rows = -(-rows // self._ranks) * self._ranks
        self.steps_an_epoch = -(-examples.count // (rows * ROW_LENGTH))
        # A batch's rows lie far apart in the stream, so an epoch that is cut short has sampled whole users.
        self._first_rows = self.steps_an_epoch * torch.arange(rows, device=device)
        self._rows = self._first_rows.clone()
        self._rate, self._loss_sum = torch.zeros((), device=device), torch.zeros((), device=device)
        self._optimiser = torch.optim.AdamW(
            network.parameters(),
            self._rate,
            (0.9, 0.98),
            weight_decay=weight_decay,
            fused=True,
            capturable=self._rate.is_cuda,
        )
        fuse: Callable[[Any], Any] = (
            (lambda f: torch.compile(f, dynamic=False)) if acceleration.compile else lambda f: f
        )
        self._network = fuse(
            DistributedDataParallel(network, find_unused_parameters=True) if ranks.several() else network
        )
        # Not a method: the cycle would keep a finished fit's log and graphs on the device.
        self._deal = partial(fuse(_deal), examples, sampler, table, self._rows, rank, self._ranks)
        self._update = fuse(table.update)
        self._graphs: dict[bool, torch.cuda.CUDAGraph] = {}
        self._taken = self._summed = 0
        self._shrinkage = 0.0

    def __call__(self, rate: float, with_memory: bool) -> None:
        if new_epoch := self._taken % self.steps_an_epoch == 0:
            self._examples.shuffle()
            self._sampler.shuffle()
            self._rows.copy_(self._first_rows)
        if new_epoch or self._shrinkage > MOST_SHRINKAGE:
            self._table.vectors()
            self._shrinkage = 0.0
        self._shrinkage += rate * self._table.weight_decay
        self._taken, self._summed = self._taken + 1, self._summed + 1
        self._rate.fill_(rate)
        if with_memory in self._graphs:
            self._graphs[with_memory].replay()
        elif self._acceleration.graphs:
            self._take_and_capture(with_memory)
        else:
            self._take(with_memory)

    def mean_loss(self) -> float:
        """Since the last call. This waits for the device."""
        loss, self._summed = float(self._loss_sum) / self._summed, 0
        self._loss_sum.zero_()
        return loss

    def _take(self, with_memory: bool) -> None:
        batch, candidates, items, vectors = self._deal()
        self._rows += 1
        with torch.autocast("cuda", torch.bfloat16, enabled=self._acceleration.bf16, cache_enabled=False):
            loss = self._network(batch, candidates, vectors.requires_grad_(), with_memory)
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        assert vectors.grad is not None
        self._update(self._from_all_ranks(items), self._from_all_ranks(vectors.grad.flatten(0, 1)), self._rate)
        self._loss_sum += loss.detach()

    def _from_all_ranks(self, mine: Tensor) -> Tensor:
        if self._ranks == 1:
            return mine
        everyone = [torch.empty_like(mine) for _ in range(self._ranks)]
        distributed.all_gather(everyone, mine)
        return torch.cat(everyone)

    def _take_and_capture(self, with_memory: bool) -> None:
        """The real step is the warm-up that a capture needs, so it is on a side stream. Capturing runs nothing."""
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self._take(with_memory)
        gc.collect()  # a dead graph that was collected during the capture would fail it
        with torch.cuda.graph(graph, stream=side):
            self._take(with_memory)
        torch.cuda.current_stream().wait_stream(side)
        self._graphs[with_memory] = graph


def _deal(
    examples: Examples, sampler: Sampler, table: ItemTable, rows: Tensor, rank: int, of_ranks: int
) -> tuple[Batch, Candidates, Tensor, Tensor]:
    """One rank's share of a batch and its candidates, with the items of both side by side, and their vectors."""
    batch = examples.batch(rows)
    candidates, mine = sampler.candidates(batch), slice(rank, None, of_ranks)
    batch, candidates = Batch(*[part[mine] for part in batch]), Candidates(*[part[mine] for part in candidates])
    items = torch.cat([batch.items, candidates.items], dim=1)
    vectors = table.read(items.flatten()).unflatten(0, items.shape)
    return batch._replace(weights=batch.weights / batch.weights.numel()), candidates, items.flatten(), vectors
