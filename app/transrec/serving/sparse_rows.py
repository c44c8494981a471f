"""Changing a few rows of a large sparse matrix."""

import numpy as np
from scipy.sparse import csr_array, vstack

from transrec.core.arrays import Rows


def with_rows(matrix: csr_array, rows: Rows, replacements: csr_array, size: int) -> csr_array:
    """A copy with `size` rows and the replacements' width. A new row that is not replaced is empty."""
    old, width = matrix.shape[0], replacements.shape[1]
    widened = csr_array((matrix.data, matrix.indices, matrix.indptr), (old, width))
    sources = np.minimum(np.arange(size, dtype=np.int32), old)
    sources[rows] = old + 1 + np.arange(len(rows))
    return vstack([widened, csr_array((1, width), dtype=matrix.dtype), replacements], format="csr")[sources]
