"""The score that it takes to be among the best."""

import numpy as np

from transrec.core.arrays import Floats

_MANY = 50_000


def cutoff(scores: Floats, count: int) -> np.floating:
    """The lowest of the `count` highest scores."""
    if len(scores) < max(_MANY, 16 * count):
        return np.partition(scores, -count)[-count]
    # At least `count` scores reach a sample's cutoff, and few pass it. That spares partitioning them all.
    floor = cutoff(scores[:: int((len(scores) / count) ** 0.5)], count)
    higher = scores[scores > floor]
    return floor if len(higher) < count else np.partition(higher, -count)[-count]
