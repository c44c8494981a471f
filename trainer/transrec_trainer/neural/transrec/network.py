"""The trainable twin of HistoryEncoder, with the memory and the loss. Item vectors are handed in."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from transrec.core.history import GAP_STEPS
from transrec.core.interest import Interest
from transrec.serving.scorers.history_encoder import NORM_EPSILON
from transrec_trainer.neural.net import look_up
from transrec_trainer.neural.transrec.candidates import Candidates
from transrec_trainer.neural.transrec.examples import Batch
from transrec_trainer.neural.transrec.loss import Products, plain_loss, products
from transrec_trainer.neural.transrec.scan import scan
from transrec_trainer.neural.transrec.vocabulary import RATING_STEPS

Loss = Callable[[Products, Candidates, Tensor], Tensor]
SHIFT_SCALE = 0.1
"""An event's shift is learned on the scale of q, not that of its gain."""
NOISE_POOL = 1 << 22


@dataclass(frozen=True)
class Shape:
    width: int
    sums: int
    hidden: int
    slots: int
    context_terms: int
    ordered: bool


class Network(nn.Module):
    def __init__(self, shape: Shape, dropout: float, loss: Loss = plain_loss, traits: Tensor | None = None) -> None:
        super().__init__()
        self.shape, self.loss = shape, loss
        self._traits = traits  # not a buffer, which DDP would send round at every step
        width, state = shape.width, shape.sums * shape.width
        # A sum keeps exp(−e^θ) of itself for each event: from the last click alone to some hundred events.
        self.theta = nn.Parameter(torch.linspace(0.7, -5, shape.sums).repeat_interleave(width))
        self.theta_by_gap = nn.Parameter(torch.zeros(GAP_STEPS, state))
        self.by_event = nn.Parameter(torch.zeros(GAP_STEPS + len(Interest) + RATING_STEPS, 2, width))
        self.by_event.data[GAP_STEPS + Interest.NONE, 0] = -1  # until the log shows what a dislike says
        self.by_away = nn.Parameter(torch.zeros(GAP_STEPS, 2, state))
        self.first = nn.Linear(state, width + shape.hidden)
        self.second = nn.Linear(shape.hidden, width, bias=False)
        self.context = nn.Parameter(torch.zeros(1 + shape.context_terms, width))
        self.keys = nn.Parameter(torch.randn(shape.slots, width))
        self.memory = nn.Parameter(0.05 * torch.randn(shape.slots, width))
        if traits is not None:
            self.by_trait = nn.Parameter(torch.zeros(traits.shape[1], width))
        self.drop_input, self.drop = Dropout(dropout), Dropout(max(0, dropout - 0.1))

    def forward(self, batch: Batch, candidates: Candidates, vectors: Tensor, with_memory: bool) -> Tensor:
        """The batch's loss. Each row of `vectors` has those of the batch's items, then those of the candidates."""
        vectors = self.described(vectors, torch.cat([batch.items, candidates.items], dim=1))
        inputs, q = vectors.split([batch.items.shape[1], candidates.items.shape[1]], dim=1)
        lram = (self.keys, self.memory) if with_memory else None
        return self.loss(
            products(self.encode(batch, inputs), q, candidates.corrections, lram), candidates, batch.weights
        )

    def described(self, vectors: Tensor, items: Tensor | None = None) -> Tensor:
        """q: the own vectors of those items, or of all, and what their attributes add."""
        if self._traits is None:
            return vectors
        return vectors + (self._traits if items is None else look_up(self._traits, items)) @ self.by_trait

    def encode(self, batch: Batch, inputs: Tensor) -> Tensor:
        """p for every place of every row."""
        shape, gaps = self.shape, _one_hot(batch.gaps, GAP_STEPS)
        kinds = torch.cat([gaps, _one_hot(batch.interest, len(Interest)), _one_hot(batch.ratings, RATING_STEPS)], -1)
        x = torch.addcmul(inputs + kinds @ (SHIFT_SCALE * self.by_event[:, 1]), inputs, kinds @ self.by_event[:, 0])
        x = self.drop_input(x).repeat(1, 1, shape.sums)
        state = self._fading_sums(x, gaps, batch.begins) if shape.ordered else _sums_of_others(x, batch.begins)
        state = functional.layer_norm(state.unflatten(-1, (-1, shape.width)), [shape.width], eps=NORM_EPSILON).flatten(
            2
        )
        if shape.ordered:
            away = _one_hot(batch.away, GAP_STEPS)
            state = torch.addcmul(away @ self.by_away[:, 1], state, away @ (1 + self.by_away[:, 0]))
        direct, hidden = self.first(self.drop(state)).split([shape.width, shape.hidden], dim=-1)
        p = direct + self.second(self.drop(functional.gelu(hidden)))
        if shape.context_terms:
            p = p + functional.embedding(batch.context, self.context, padding_idx=0).sum(dim=2)
        return p

    def fading(self) -> Tensor:
        """By gap: one minus the decay, which keeps its precision in bfloat16 where the decay would not."""
        return -torch.expm1(-torch.exp(self.theta + self.theta_by_gap))

    def _fading_sums(self, x: Tensor, gaps: Tensor, begins: Tensor) -> Tensor:
        goes_on = (begins < torch.arange(begins.shape[1], device=begins.device))[..., None].float()
        return scan(goes_on - (gaps * goes_on) @ self.fading(), x)


def _sums_of_others(x: Tensor, begins: Tensor) -> Tensor:
    rows, length = begins.shape
    users, flat = (begins + length * torch.arange(rows, device=begins.device)[:, None]).flatten(), x.flatten(0, 1)
    return torch.zeros_like(flat).index_add(0, users, flat).index_select(0, users).view_as(x) - x


def _one_hot(steps: Tensor, count: int) -> Tensor:
    """For small tables a product with this is quicker than a look-up, above all in the backward pass."""
    return (steps[..., None] == torch.arange(count, device=steps.device)).float()


class Dropout(nn.Module):
    """On a CPU, drawing the mask would cost more than the layers, so it is cut from a pool at a random place."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self._pool = share, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or not (self.training and self.share):
            return functional.dropout(x, self.share, self.training)
        if len(self._pool) < NOISE_POOL + x.numel():
            self._pool = functional.dropout(torch.ones(NOISE_POOL + x.numel()), self.share)
        start = int(torch.randint(NOISE_POOL, ()))
        return x * self._pool[start : start + x.numel()].view(x.shape)
