"""Names for the arrays that pass between layers."""

from typing import Any

from numpy.typing import NDArray

Floats = NDArray[Any]
"""float32 scores and weights, or float64 times."""

Rows = NDArray[Any]
"""Integer positions: of items or users in an id map, or of events in a log."""

Mask = NDArray[Any]
