"""h[t] = a[t] h[t − 1] + b[t] along each row: the one step of the network that torch has no operator for."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from transrec.core.arrays import Floats
from transrec.serving.scorers.simd import in_parallel


@torch.library.custom_op("transrec::scan", mutates_args=(), device_types="cpu")
def scan(a: Tensor, b: Tensor, reverse: bool = False) -> Tensor:
    """Both are (rows, length, channels), float32. In reverse, h[t] = a[t + 1] h[t + 1] + b[t]."""
    h = torch.empty(b.shape)
    _scan_rows(a.detach().contiguous().numpy(), b.detach().contiguous().numpy(), h.numpy(), reverse)
    return h


@scan.register_kernel("cuda")
def _on_cuda(a: Tensor, b: Tensor, reverse: bool = False) -> Tensor:
    from transrec_trainer.neural.transrec.scan_triton import scan_rows  # Triton comes only with CUDA builds of torch

    return scan_rows(a.contiguous(), b.contiguous(), reverse)


@scan.register_fake
def _shape(a: Tensor, b: Tensor, reverse: bool = False) -> Tensor:
    return b.new_empty(b.shape)


def _keep(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0], output)


def _backward(ctx: Any, by_h: Tensor) -> tuple[Tensor, Tensor, None]:
    a, h = ctx.saved_tensors
    by_b = scan(a, by_h, True)
    return by_b * functional.pad(h[:, :-1], (0, 0, 1, 0)), by_b, None


scan.register_autograd(_backward, setup_context=_keep)


@in_parallel
def _scan_rows(a: Floats, b: Floats, h: Floats, reverse: bool) -> None:
    rows, length, channels = b.shape
    for row in numba.prange(rows):
        before = np.zeros(channels, np.float32)
        for step in range(length):
            t = length - 1 - step if reverse else step
            kept, added, now = a[row, min(t + reverse, length - 1)], b[row, t], h[row, t]
            for channel in range(channels):
                now[channel] = kept[channel] * before[channel] + added[channel]
            before = now
