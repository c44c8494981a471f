"""loss.py's `plain_relations` as a Triton kernel, which keeps each candidate's attention in registers.

torch.compile alone writes it to memory several times over, and that would be most of a step.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

COLUMNS, PLACES, STAGES = 64, 32, 3
"""What one program covers, and how many places it reads at once. It is one warp, so its sums need no barrier."""
MOST_SLOTS = 16
"""The kernel's code and registers grow with the square of the slots."""
_LOG2_E = tl.constexpr(math.log2(math.e))


@torch.library.custom_op("transrec::relations", mutates_args=())
def fused_relations(attention: Tensor, mq: Tensor, mp: Tensor, overlaps: Tensor) -> Tensor:
    terms = _like_terms(attention)
    _launch(attention, mq, mp, overlaps, terms, None)
    return terms


@torch.library.custom_op("transrec::relations_backward", mutates_args=())
def _partial_gradients(attention: Tensor, mq: Tensor, mp: Tensor, overlaps: Tensor, by_terms: Tensor) -> list[Tensor]:
    gradients = _like_gradients(attention)
    _launch(attention, mq, mp, overlaps, by_terms, tuple(gradients))
    return gradients


@fused_relations.register_fake
def _like_terms(attention: Tensor, *_: Tensor) -> Tensor:
    rows, places, _slots, columns = attention.shape
    return attention.new_empty((rows, places, columns))


@_partial_gradients.register_fake
def _like_gradients(attention: Tensor, *_: Tensor) -> list[Tensor]:
    """Each program writes its own sums, for torch to add up: atomic adds would be slower and not repeatable."""
    rows, places, slots, columns = attention.shape
    across, down, _rows = _grid(attention)
    sums = [(rows, down, slots, columns), (rows, across, places, slots), (rows * down * across, slots, slots)]
    return [attention.new_empty(attention.shape), *(attention.new_empty(shape, dtype=torch.float32) for shape in sums)]


def _keep(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _gradients(ctx: Any, by_terms: Tensor) -> tuple[Tensor, ...]:
    by_attention, by_mq, by_mp, by_overlaps = _partial_gradients(*ctx.saved_tensors, by_terms)
    return by_attention, by_mq.sum(1), by_mp.sum(1), by_overlaps.sum(0)


fused_relations.register_autograd(_gradients, setup_context=_keep)


def _grid(attention: Tensor) -> tuple[int, int, int]:
    rows, places, _slots, columns = attention.shape
    return triton.cdiv(columns, COLUMNS), places // PLACES, rows


def _launch(attention: Tensor, mq: Tensor, mp: Tensor, overlaps: Tensor, terms: Tensor, gradients: Any) -> None:
    _rows, places, count, columns = attention.shape
    slots = tuple(map(tl.constexpr, range(count)))
    tensors = (tensor.contiguous() for tensor in (attention, mq, mp.float(), overlaps.float(), terms))
    _relations[_grid(attention)](*tensors, gradients, slots, places, columns, COLUMNS, PLACES, STAGES, num_warps=1)


# A value for each slot is a tuple, which Triton unrolls. Along an axis of a tile, slots would lie in different threads.


@triton.jit
def _dot(these: tl.tuple, those: tl.tuple) -> tl.tensor:
    total = these[0] * those[0]
    for slot in tl.static_range(1, len(these)):
        total += these[slot] * those[slot]
    return total


@triton.jit
def _softmax(logits: tl.tuple) -> tl.tuple:
    peak = logits[0]
    for slot in tl.static_range(1, len(logits)):
        peak = tl.maximum(peak, logits[slot])
    peak *= _LOG2_E
    weights = [tl.exp2(logit * _LOG2_E - peak) for logit in logits]
    scale = tl.fdiv(1.0, _dot(weights, (1.0,) * len(logits)))
    return [weight * scale for weight in weights]


@triton.jit
def _relations(
    attention: tl.tensor,
    mq: tl.tensor,
    mp: tl.tensor,
    overlaps: tl.tensor,
    terms: tl.tensor,
    gradients: tl.tuple,
    slots: tl.tuple,
    places: tl.constexpr,
    columns: tl.constexpr,
    breadth: tl.constexpr,
    depth: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    """Writes `terms`. Given `gradients`, it reads their gradient from `terms` instead, and writes those."""
    across, down, row = tl.program_id(0), tl.program_id(1), tl.program_id(2).to(tl.int64)
    count: tl.constexpr = len(slots)
    column = across * breadth + tl.arange(0, breadth)
    inside = None if columns % breadth == 0 else column < columns
    of_items = [_load(mq + (row * count + s) * columns + column, inside) for s in slots]
    # The overlaps are symmetric. Reading and summing one half of them leaves the rest of the registers free.
    overlap = [[tl.load(overlaps + min(s, u) * count + max(s, u)) for u in slots] for s in slots]
    by_mq = [tl.zeros_like(of_item) for of_item in of_items]
    by_overlaps = [by_mq for _ in slots]
    for step in tl.range(0, depth, num_stages=stages):
        t = down * depth + step
        example = row * places + t
        cells = example * count * columns + column
        a = _softmax([_load(attention + cells + s * columns, inside) for s in slots])
        apart = [of_items[s] - tl.load(mp + example * count + s) for s in slots]
        shared = [_dot(overlap[s], a) for s in slots]
        if gradients is None:
            term = _dot(a, [apart[s] - 0.5 * shared[s] for s in slots])
            tl.store(terms + example * columns + column, term, inside)
        else:
            pulls = [apart[s] - shared[s] for s in slots]
            mean_pull, by_term = _dot(a, pulls), _load(terms + example * columns + column, inside)
            share = [by_term * a[s] for s in slots]
            by_mp = gradients[2] + ((row * tl.num_programs(0) + across) * places + t) * count
            for s in tl.static_range(count):
                tl.store(gradients[0] + cells + s * columns, share[s] * (pulls[s] - mean_pull), inside)
                tl.store(by_mp + s, -tl.sum(share[s]))
            by_mq = [by_mq[s] + share[s] for s in slots]
            by_overlaps = [[by_overlaps[s][u] + share[s] * a[u] for u in slots] for s in slots]
    if gradients is not None:
        strip = row * tl.num_programs(1) + down
        pairs = gradients[3] + (strip * tl.num_programs(0) + across) * count * count
        for s in tl.static_range(count):
            tl.store(gradients[1] + (strip * count + s) * columns + column, by_mq[s], inside)
            for u in tl.static_range(count):
                tl.store(pairs + s * count + u, -0.5 * tl.sum(by_overlaps[min(s, u)][max(s, u)]))


@triton.jit
def _load(pointers: tl.tensor, inside: tl.tensor) -> tl.tensor:
    return tl.load(pointers, inside, None if inside is None else 0).to(tl.float32)
