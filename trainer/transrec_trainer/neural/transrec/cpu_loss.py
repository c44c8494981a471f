"""The loss of loss.py and its gradients in one Numba pass, which overwrites the products with their gradients."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from transrec.core.arrays import Floats, Mask, Rows
from transrec.serving.scorers.simd import dot, exp, in_parallel, kernel
from transrec.serving.scorers.translation import add_relations
from transrec_trainer.neural.transrec.candidates import NEVER, Candidates
from transrec_trainer.neural.transrec.loss import REPEAT_WEIGHT, Products


def cpu_loss(parts: Products, candidates: Candidates, weights: Tensor) -> Tensor:
    """It must be the root of the backward pass: its gradients are not scaled again."""
    rows, places, columns = parts.pq.shape
    no_slots = torch.empty(rows, places, 0, columns), torch.empty(rows, 0, columns), torch.empty(rows, places, 0)
    lram = (*no_slots, torch.empty(0, 0)) if parts.memory is None else parts.memory
    return _Fused.apply(candidates, weights, parts.pq, parts.own, *lram)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, candidates: Candidates, weights: Tensor, *parts: Tensor) -> Tensor:
        pq, own, attention, mq, mp, overlaps = (part.detach().contiguous().numpy() for part in parts)
        by_own, by_mq, by_mp = map(np.zeros_like, (own, mq, mp))
        losses, by_overlaps = np.zeros(len(pq)), np.zeros((len(pq), *overlaps.shape), np.float32)
        examples = (tensor.contiguous().numpy() for tensor in (*candidates[2:], weights))
        _all_rows(pq, own, attention, mq, mp, overlaps, *examples, losses, by_own, by_mq, by_mp, by_overlaps)
        ctx.gradients = list(map(torch.from_numpy, (pq, by_own, attention, by_mq, by_mp, by_overlaps.sum(axis=0))))
        return torch.tensor(losses.sum())

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.gradients


@in_parallel
def _all_rows(
    pq: Floats,
    own: Floats,
    attention: Floats,
    mq: Floats,
    mp: Floats,
    overlaps: Floats,
    labels: Rows,
    seen_columns: Rows,
    seen_from: Rows,
    seen_until: Rows,
    weights: Floats,
    losses: Floats,
    by_own: Floats,
    by_mq: Floats,
    by_mp: Floats,
    by_overlaps: Floats,
) -> None:
    rows, places, slots, columns = attention.shape
    for row in numba.prange(rows):
        seen, pulls = _seen(seen_columns[row], seen_from[row], seen_until[row], columns), np.empty_like(mq[row])
        for t in range(places):
            scores, a = pq[row, t], attention[row, t]
            if slots:
                add_relations(scores, a, mq[row], mp[row, t], overlaps, pulls)
            losses[row] += _cross_entropy(scores, own[row], seen[t], labels[row, t], weights[row, t], by_own[row])
            if slots:
                _through_relations(scores, a, pulls, by_mq[row], by_mp[row, t], by_overlaps[row])


@kernel
def _seen(columns: Rows, since: Rows, until: Rows, width: int) -> Mask:
    seen = np.zeros((len(columns), width), np.bool_)
    for span, column in enumerate(columns):
        for t in range(since[span], until[span]):
            seen[t, column] = True
    return seen


@kernel
def _cross_entropy(scores: Floats, own: Floats, seen: Floats, label: int, weight: float, by_own: Floats) -> float:
    """One example's weighted loss. Its scores become their gradient."""
    if seen[label]:
        weight *= REPEAT_WEIGHT
    seen[label] = False
    for j in range(len(scores)):
        scores[j] = np.float32(NEVER) if seen[j] else scores[j] + own[j]
    wanted, peak, total = scores[label], _largest(scores), np.float32(0)
    for j in range(len(scores)):
        scores[j] = exp(scores[j] - peak)
        total += scores[j]
    scores[label] -= total
    scale = np.float32(weight / total)
    for j in range(len(scores)):
        scores[j] *= scale
        by_own[j] += scores[j]
    return weight * (np.log(total) + peak - wanted)


@kernel
def _largest(values: Floats) -> np.float32:
    """LLVM vectorises a maximum of integers but not of floats, so this compares bits, mapped to sort alike."""
    bits, best = values.view(np.int32), np.int32(-(2**31))
    for j in range(len(bits)):
        best = max(best, np.int32(bits[j] ^ ((bits[j] >> 31) & 0x7FFFFFFF)))
    return np.int32(best ^ ((best >> 31) & 0x7FFFFFFF)).view(np.float32)


@kernel
def _through_relations(
    by_scores: Floats, a: Floats, pulls: Floats, by_mq: Floats, by_mp: Floats, by_overlaps: Floats
) -> None:
    """Carry one example's gradient back through the memory. Its attention becomes the gradient of its logits."""
    slots, columns = a.shape
    share, mean_pull = np.empty(columns, np.float32), np.zeros(columns, np.float32)
    for slot in range(slots):
        for j in range(columns):
            share[j] = by_scores[j] * a[slot, j]
            by_mq[slot, j] += share[j]
            mean_pull[j] += a[slot, j] * pulls[slot, j]
        by_mp[slot] = -dot(by_scores, a[slot])
        for other in range(slots):
            by_overlaps[slot, other] -= np.float32(0.5) * dot(share, a[other])
    for slot in range(slots):
        for j in range(columns):
            a[slot, j] *= by_scores[j] * (pulls[slot, j] - mean_pull[j])
