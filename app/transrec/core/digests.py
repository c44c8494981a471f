"""Comparing arrays that go by item. One may be longer, and a zero in it says as much as no entry."""

import numpy as np
from xxhash import xxh3_128_digest

from transrec.core.arrays import Rows


def trimmed(values: np.ndarray) -> np.ndarray:
    """Flat, and without the zeros at its end. `np.trim_zeros` takes ten times as long."""
    held = values.ravel()[::-1] != 0
    return values.ravel()[: len(held) - held.argmax() if held.any() else 0]


def digest_of(values: np.ndarray) -> bytes:
    return xxh3_128_digest(trimmed(values).data)


def differing(values: np.ndarray, others: np.ndarray) -> Rows:
    """The places at which they differ."""
    short, long = sorted((values, others), key=len)
    return np.flatnonzero(np.concatenate((short != long[: len(short)], long[len(short) :] != 0))).astype(np.int32)
