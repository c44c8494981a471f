"""The loss of loss.py on a GPU: one Triton pass over the scores gives the cross-entropies and their gradient."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from transrec_trainer.neural.transrec.candidates import NEVER, Candidates
from transrec_trainer.neural.transrec.loss import REPEAT_WEIGHT, Products, plain_relations
from transrec_trainer.neural.transrec.relations_triton import MOST_SLOTS, fused_relations

_NEVER, _REPEAT_WEIGHT = tl.constexpr(NEVER), tl.constexpr(REPEAT_WEIGHT)
_BITS = tl.constexpr(32)
"""Whether a column is seen takes a bit for each place, in words of this many."""


def gpu_loss(parts: Products, candidates: Candidates, weights: Tensor) -> Tensor:
    """It must be the root of the backward pass: its gradients are not scaled again."""
    terms = None
    if parts.memory is not None:
        terms = (fused_relations if parts.memory.mp.shape[2] <= MOST_SLOTS else plain_relations)(*parts.memory)
    return _cross_entropies(parts.pq, parts.own, terms, weights, *candidates[2:])[0].sum()


@torch.library.custom_op("transrec::cross_entropies", mutates_args=())
def _cross_entropies(
    pq: Tensor,
    own: Tensor,
    terms: Tensor | None,
    weights: Tensor,
    labels: Tensor,
    seen_columns: Tensor,
    seen_from: Tensor,
    seen_until: Tensor,
) -> tuple[Tensor, Tensor]:
    """Each example's weighted loss, and the gradient of their sum by the scores."""
    rows, places, columns = pq.shape
    seen = pq.new_zeros((rows, places // _BITS.value, columns), dtype=torch.int32)
    spans = (tensor.contiguous() for tensor in (seen_columns, seen_from, seen_until))
    _mark_seen[seen.shape[1], rows](*spans, seen, places, columns)
    results, breadth = _like_results(pq), triton.next_power_of_2(columns)
    inputs = (tensor if tensor is None else tensor.contiguous() for tensor in (pq, own, terms, weights, labels))
    _softmax_loss[places, rows](*inputs, seen, *results, columns, breadth, num_warps=min(32, max(1, breadth // 256)))
    return results


@_cross_entropies.register_fake
def _like_results(pq: Tensor, *_: Tensor | None) -> tuple[Tensor, Tensor]:
    return pq.new_empty(pq.shape[:2], dtype=torch.float32), pq.new_empty(pq.shape)


def _keep(ctx: Any, inputs: tuple[Tensor | None, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1])
    ctx.set_materialize_grads(False)
    ctx.has_terms = inputs[2] is not None


def _gradients(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
    (by_scores,) = ctx.saved_tensors
    return by_scores, by_scores.sum(1, dtype=torch.float32), by_scores if ctx.has_terms else None, *[None] * 5


_cross_entropies.register_autograd(_gradients, setup_context=_keep)


@triton.jit
def _mark_seen(
    seen_columns: tl.tensor,
    seen_from: tl.tensor,
    seen_until: tl.tensor,
    seen: tl.tensor,
    places: tl.constexpr,
    columns: tl.constexpr,
) -> None:
    word, row = tl.program_id(0), tl.program_id(1)
    span = row * places + tl.arange(0, places)
    bits = _bits_below(tl.load(seen_until + span), word) & ~_bits_below(tl.load(seen_from + span), word)
    cell = (row * tl.num_programs(0) + word) * columns + tl.load(seen_columns + span)
    tl.atomic_or(seen + cell, bits, mask=bits != 0, sem="relaxed")


@triton.jit
def _bits_below(place: tl.tensor, word: tl.tensor) -> tl.tensor:
    count = tl.minimum(tl.maximum(place - word * _BITS, 0), _BITS).to(tl.int64)
    return ((1 << count) - 1).to(tl.int32)


@triton.jit
def _softmax_loss(
    pq: tl.tensor,
    own: tl.tensor,
    terms: tl.tensor,
    weights: tl.tensor,
    labels: tl.tensor,
    seen: tl.tensor,
    losses: tl.tensor,
    by_scores: tl.tensor,
    columns: tl.constexpr,
    breadth: tl.constexpr,
) -> None:
    t, row, places = tl.program_id(0), tl.program_id(1).to(tl.int64), tl.num_programs(0)
    example, column = row * places + t, tl.arange(0, breadth)
    cells, inside = example * columns + column, column < columns
    scores = tl.load(own + row * columns + column, inside, _NEVER) + tl.load(pq + cells, inside, 0).to(tl.float32)
    if terms is not None:
        scores += tl.load(terms + cells, inside, 0).to(tl.float32)
    label, words, bit = tl.load(labels + example), seen + example // _BITS * columns, 1 << t % _BITS
    is_target = column == label
    scores = tl.where((tl.load(words + column, inside, 0) & bit != 0) & ~is_target, _NEVER, scores)
    weight = tl.load(weights + example) * tl.where(tl.load(words + label) & bit != 0, _REPEAT_WEIGHT, 1.0)
    scores -= tl.max(scores)
    chances = tl.exp(scores)
    total = tl.sum(chances)
    tl.store(by_scores + cells, chances * (weight / total) - tl.where(is_target, weight, 0.0), inside)
    tl.store(losses + example + 0 * column, weight * (tl.log(total) - scores), is_target)
