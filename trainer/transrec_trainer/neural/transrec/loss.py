"""The softmax loss over each row's candidates, as plain torch."""

from typing import NamedTuple

import torch
from torch import Tensor

from transrec_trainer.neural.transrec.candidates import NEVER, Candidates

REPEAT_WEIGHT = 0.3
"""How much a target counts if the user has seen it: most lists leave such items out."""


class Memory(NamedTuple):
    """The matrix products that say what r adds to every candidate's score."""

    attention: Tensor  # (rows, places, slots, columns), as logits
    mq: Tensor  # (rows, slots, columns)
    mp: Tensor  # (rows, places, slots)
    overlaps: Tensor  # MMᵀ


class Products(NamedTuple):
    """The matrix products that make up every candidate's score."""

    pq: Tensor  # (rows, places, columns)
    own: Tensor  # (rows, columns): −½‖q‖², and the sampling correction
    memory: Memory | None = None


def products(p: Tensor, q: Tensor, corrections: Tensor, lram: tuple[Tensor, Tensor] | None) -> Products:
    """p is (rows, places, width), q is (rows, columns, width), and `lram` is the keys and the memory."""
    pq, own = p @ q.mT, corrections - 0.5 * q.square().sum(-1)
    if lram is None:
        return Products(pq, own)
    keys, memory = lram
    attention = ((p[:, :, None] * keys).flatten(1, 2) @ q.mT).unflatten(1, (-1, len(keys)))
    return Products(pq, own, Memory(attention, memory @ q.mT, p @ memory.T, memory @ memory.T))


def plain_relations(attention: Tensor, mq: Tensor, mp: Tensor, overlaps: Tensor) -> Tensor:
    """What r adds to each score: a·(Mq − Mp) − ½ aᵀ(MMᵀ)a."""
    a = attention.softmax(dim=2)
    return (a * (mq[:, None] - mp[..., None] - 0.5 * (overlaps @ a))).sum(dim=2)


def plain_loss(parts: Products, candidates: Candidates, weights: Tensor) -> Tensor:
    """The weighted sum of the examples' cross-entropies. Each candidate has its own r."""
    scores = parts.pq + parts.own[:, None]
    if parts.memory is not None:
        scores = scores + plain_relations(*parts.memory)
    labels = candidates.labels[..., None]
    seen = _seen(candidates, scores.shape[1])
    is_target = labels == torch.arange(scores.shape[2], device=scores.device)
    scores = torch.where(seen & ~is_target, NEVER, scores)
    weights = weights * torch.where((seen & is_target).any(dim=2), REPEAT_WEIGHT, 1.0)
    return (weights * (scores.logsumexp(dim=2) - (scores * is_target).sum(dim=2))).sum()


def _seen(candidates: Candidates, places: int) -> Tensor:
    """(rows, places, columns): whether any span of that column covers that place."""
    device = candidates.items.device
    place = torch.arange(places, device=device)[:, None]
    spans = (candidates.seen_from[:, None] <= place) & (place < candidates.seen_until[:, None])
    columns = candidates.seen_columns[..., None] == torch.arange(candidates.items.shape[1], device=device)
    return spans.float() @ columns.float() > 0
