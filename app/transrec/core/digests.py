"""Telling whether two arrays that go by item are the same, when one may have room for more items."""

import numpy as np
from xxhash import xxh3_128_digest


def trimmed(values: np.ndarray) -> np.ndarray:
    """Flat, and without the zeros at its end. `np.trim_zeros` takes ten times as long."""
    held = values.ravel()[::-1] != 0
    return values.ravel()[: len(held) - held.argmax() if held.any() else 0]


def digest_of(values: np.ndarray) -> bytes:
    return xxh3_128_digest(trimmed(values).data)
