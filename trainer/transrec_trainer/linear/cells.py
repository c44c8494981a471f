"""A matrix with one entry for each row's last event on each item."""

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Mask, Rows


def last_values(rows: Rows, items: Rows, values: Floats, counted: Mask, shape: tuple[int, int]) -> csr_array:
    """The float32 value of the last counted event in each cell. A value of 0 is a stored entry."""
    last_first = np.flatnonzero(counted)[::-1]
    cells = rows[last_first].astype(np.int64) * shape[1] + items[last_first]
    events = last_first[np.unique(cells, return_index=True)[1]]
    return csr_array((values[events], (rows[events], items[events])), shape, np.float32)
