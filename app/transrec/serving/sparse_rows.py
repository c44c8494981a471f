"""Changing a few rows of a large sparse matrix."""

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Rows


def with_rows(matrix: csr_array, rows: Rows, replacements: csr_array, size: int) -> csr_array:
    """A copy with `size` rows and the replacements' width. `rows` ascend. A new row that is not replaced is empty."""
    starts = np.pad(matrix.indptr, (0, size - matrix.shape[0]), "edge")
    lengths = np.diff(starts, prepend=starts[:1])
    lengths[rows + 1] = np.diff(replacements.indptr)
    # Entries are copied a run of rows at a time: those kept, then those replaced, and so on.
    opens = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
    closes = np.flatnonzero(np.diff(rows, append=size + 1) > 1)
    kept = map(slice, [0, *starts[rows[closes] + 1].tolist()], [*starts[rows[opens]].tolist(), None])
    given = map(slice, [*replacements.indptr[opens].tolist(), 0], [*replacements.indptr[closes + 1].tolist(), 0])
    runs = list(zip(kept, given, strict=True))
    data, indices = (
        np.concatenate([part for one, other in runs for part in (old[one], new[other])])
        for old, new in ((matrix.data, replacements.data), (matrix.indices, replacements.indices))
    )
    return csr_array((data, indices, lengths.cumsum(dtype=starts.dtype)), (size, replacements.shape[1]))
