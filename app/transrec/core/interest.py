"""What an event's type says about the user's interest in the item."""

from enum import IntEnum
from math import inf

import numpy as np

HOUR = 3600.0
DAY = 24 * HOUR


class Interest(IntEnum):
    NONE = 0
    WEAK = 1
    MEDIUM = 2
    STRONG = 3


DEFAULT_EVENT_TYPES = {
    "view": Interest.WEAK,
    "click": Interest.WEAK,
    "cart": Interest.MEDIUM,
    "dislike": Interest.NONE,
    "refund": Interest.NONE,
}
"""Any other type, and none, is STRONG."""

SEEN_FOR = np.array([inf, HOUR, DAY, inf])
"""By Interest: the seconds for which an event keeps its item out of the user's lists."""

STRENGTH = np.array([0, 0.2, 0.5, 1], np.float32)
"""By Interest: how much an event counts, as a training target and towards popularity."""
