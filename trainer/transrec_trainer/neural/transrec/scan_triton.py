"""The scan on a GPU: one program for each row and block of channels."""

import torch
import triton
import triton.language as tl
from torch import Tensor

CHANNELS_PER_PROGRAM = 16


def scan_rows(a: Tensor, b: Tensor, reverse: bool) -> Tensor:
    """The rows' length must be a power of two."""
    rows, length, channels = b.shape
    h = torch.empty_like(b)
    grid = (rows, triton.cdiv(channels, CHANNELS_PER_PROGRAM))
    _scan[grid](a, b, h, channels, length, CHANNELS_PER_PROGRAM, reverse)
    return h


@triton.jit
def _chain(a_first: tl.tensor, b_first: tl.tensor, a_next: tl.tensor, b_next: tl.tensor) -> tuple:
    return a_first * a_next, b_first * a_next + b_next


@triton.jit
def _scan(
    a: tl.tensor,
    b: tl.tensor,
    h: tl.tensor,
    channels: tl.constexpr,
    length: tl.constexpr,
    block: tl.constexpr,
    reverse: tl.constexpr,
) -> None:
    step = tl.arange(0, length)[:, None]
    t = length - 1 - step if reverse else step
    channel = tl.program_id(1) * block + tl.arange(0, block)[None, :]
    place, inside = (tl.program_id(0).to(tl.int64) * length + t) * channels + channel, channel < channels
    kept = tl.load(a + (place + channels if reverse else place), mask=inside & (step > 0), other=0.0)
    _, sums = tl.associative_scan((kept, tl.load(b + place, mask=inside, other=0.0)), 0, _chain)
    tl.store(h + place, sums, mask=inside)
