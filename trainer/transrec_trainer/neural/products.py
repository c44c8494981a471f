"""Dot products between rows of two tables, which is most of the work of every model that has no hidden layer.

Gathering the rows and scattering their gradients would take a CPU several times as long as the arithmetic, so there
a fused kernel reads each row in place.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from transrec.core.arrays import Floats, Rows
from transrec.serving.scorers.simd import dot, in_parallel
from transrec_trainer.neural.net import look_up


class Products(NamedTuple):
    pq: Tensor  # (candidates, batch)
    pp: Tensor  # (batch,)
    qq: Tensor  # (candidates, batch)

    @property
    def distances(self) -> Tensor:
        """Squared."""
        return self.pp - 2 * self.pq + self.qq


def products(p: Tensor, p_rows: Tensor | None, q: Tensor, q_rows: Tensor) -> Products:
    """For rows (batch,) of p, or all of them, and rows (candidates, batch) of q."""
    if p_rows is None:
        p_rows = torch.arange(len(p), device=p.device)
    return Products(*_Fused.apply(p, p_rows, q, q_rows)) if p.is_cpu else plain_products(p, p_rows, q, q_rows)


def plain_products(p: Tensor, p_rows: Tensor, q: Tensor, q_rows: Tensor) -> Products:
    p, q = look_up(p, p_rows), look_up(q, q_rows)
    return Products((p * q).sum(-1), (p * p).sum(-1), (q * q).sum(-1))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        context.save_for_backward(*inputs)
        return tuple(map(torch.from_numpy, _forward(*_arrays(*inputs))))

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None, Tensor, None]:
        p, _, q, _ = inputs = context.saved_tensors
        p_slopes, q_slopes = torch.zeros(p.shape, dtype=p.dtype), torch.zeros(q.shape, dtype=q.dtype)
        _backward(*_arrays(*inputs, *slopes, p_slopes, q_slopes))
        return p_slopes, None, q_slopes, None


def _arrays(*tensors: Tensor) -> list[Floats]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@in_parallel
def _forward(ps: Floats, p_rows: Rows, qs: Floats, q_rows: Rows) -> tuple[Floats, Floats, Floats]:
    pq, pp, qq = np.empty(q_rows.shape, ps.dtype), np.empty(p_rows.shape, ps.dtype), np.empty(q_rows.shape, ps.dtype)
    for pair in numba.prange(len(p_rows)):
        p = ps[p_rows[pair]]
        pp[pair] = dot(p, p)
        for candidate in range(len(q_rows)):
            q = qs[q_rows[candidate, pair]]
            pq[candidate, pair], qq[candidate, pair] = dot(p, q), dot(q, q)
    return pq, pp, qq


@in_parallel
def _backward(
    ps: Floats,
    p_rows: Rows,
    qs: Floats,
    q_rows: Rows,
    by_pq: Floats,
    by_pp: Floats,
    by_qq: Floats,
    p_slopes: Floats,
    q_slopes: Floats,
) -> None:
    """A thread for each table, so that no two add to the same row."""
    for table in numba.prange(2):
        for pair in range(len(p_rows)):
            p = ps[p_rows[pair]]
            if table == 0:
                p_slope, own = p_slopes[p_rows[pair]], by_pp[pair] + by_pp[pair]
                for channel in range(len(p)):
                    p_slope[channel] += own * p[channel]
                for candidate in range(len(q_rows)):
                    q, shared = qs[q_rows[candidate, pair]], by_pq[candidate, pair]
                    for channel in range(len(p)):
                        p_slope[channel] += shared * q[channel]
            else:
                for candidate in range(len(q_rows)):
                    q, q_slope = qs[q_rows[candidate, pair]], q_slopes[q_rows[candidate, pair]]
                    shared, own = by_pq[candidate, pair], by_qq[candidate, pair] + by_qq[candidate, pair]
                    for channel in range(len(p)):
                        q_slope[channel] += shared * p[channel] + own * q[channel]
