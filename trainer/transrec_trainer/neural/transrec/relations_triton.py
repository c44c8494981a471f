"""loss.py's `plain_relations` as a Triton kernel, which keeps each candidate's attention in registers.

torch.compile alone writes it to memory several times over, and that would be most of a step.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

COLUMNS, PLACES, WARPS = 64, 32, 1
"""What one program covers. With one warp, its sums need no barrier."""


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
    _rows, places, slots, columns = attention.shape
    tile = max(16, triton.next_power_of_2(slots)), COLUMNS, PLACES  # tl.dot needs 16
    tensors = (tensor.contiguous() for tensor in (attention, mq, mp, overlaps, terms))
    _relations[_grid(attention)](*tensors, gradients, places, slots, columns, *tile, num_warps=WARPS)


@triton.jit
def _attention(logits: tl.tensor, inside: tl.tensor, is_slot: tl.tensor) -> tl.tensor:
    values = tl.where(is_slot, tl.load(logits, mask=inside, other=0).to(tl.float32), float("-inf"))
    weights = tl.exp(values - tl.max(values, 0)[None, :])
    return weights * (1 / tl.sum(weights, 0))[None, :]


@triton.jit
def _relations(
    attention: tl.tensor,
    mq: tl.tensor,
    mp: tl.tensor,
    overlaps: tl.tensor,
    terms: tl.tensor,
    gradients: tl.tuple,
    places: tl.constexpr,
    slots: tl.constexpr,
    columns: tl.constexpr,
    height: tl.constexpr,
    breadth: tl.constexpr,
    depth: tl.constexpr,
) -> None:
    """Writes `terms`. Given `gradients`, it reads their gradient from `terms` instead, and writes those."""
    across, down, row = tl.program_id(0), tl.program_id(1), tl.program_id(2).to(tl.int64)
    slot, column = tl.arange(0, height), across * breadth + tl.arange(0, breadth)
    cell, pair = slot[:, None] * columns + column[None, :], slot[:, None] * slots + slot[None, :]
    is_slot, is_column = slot < slots, column < columns
    inside, is_pair = is_slot[:, None] & is_column[None, :], is_slot[:, None] & is_slot[None, :]
    of_items = tl.load(mq + row * slots * columns + cell, mask=inside, other=0).to(tl.float32)
    overlap = tl.load(overlaps + pair, mask=is_pair, other=0)
    by_mq, by_overlaps = tl.zeros_like(of_items), tl.zeros((height, height), tl.float32)
    for step in tl.range(0, depth, num_stages=3):
        t = down * depth + step
        example = row * places + t
        a = _attention(attention + example * slots * columns + cell, inside, is_slot[:, None])
        of_user = tl.load(mp + example * slots + slot, mask=is_slot, other=0).to(tl.float32)
        shared = tl.dot(overlap, a.to(overlap.dtype))
        pulls = of_items - of_user[:, None] - shared
        if gradients is None:
            tl.store(terms + example * columns + column, tl.sum(a * (pulls + 0.5 * shared), 0), mask=is_column)
        else:
            share = a * tl.load(terms + example * columns + column, mask=is_column, other=0).to(tl.float32)[None, :]
            by_logits = share * (pulls - tl.sum(a * pulls, 0)[None, :])
            tl.store(gradients[0] + example * slots * columns + cell, by_logits, mask=inside)
            by_mp = gradients[2] + ((row * tl.num_programs(0) + across) * places + t) * slots
            tl.store(by_mp + slot, -tl.sum(share, 1), mask=is_slot)
            by_mq += share
            by_overlaps = tl.dot(share.to(overlap.dtype), tl.trans(a.to(overlap.dtype)), by_overlaps)
    if gradients is not None:
        strip = row * tl.num_programs(1) + down
        tl.store(gradients[1] + strip * slots * columns + cell, by_mq, mask=inside)
        program = strip * tl.num_programs(0) + across
        tl.store(gradients[3] + program * slots * slots + pair, -0.5 * by_overlaps, mask=is_pair)
