"""How alike items are by their attributes alone."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.features import term_matrix
from transrec.serving.catalogue import Catalogue
from transrec.serving.scorers.item_to_item import spread
from transrec.serving.selection import best

_COMPARISONS = 50_000_000
"""About how much work `nearest` may take. Past it, only the newest holders of each common term are compared."""
_LEAST_HOLDERS = 30
_ROWS_AT_ONCE = 256


class Likeness:
    """Items newer than the catalogue that it was built from are like nothing."""

    def __init__(self, catalogue: Catalogue) -> None:
        table = catalogue.attributes
        self.digest = catalogue.attributes_digest
        self._features = term_matrix(table.pairs[: table.holders.shape[1]], table.holders)
        self._features.resize((len(catalogue) + 1, self._features.shape[1]))  # an empty row stands for newer items
        self._holders = self._features.T.tocsr()
        self.described: Mask = np.diff(self._features.indptr) > 0

    def cosines(self, row: int) -> Floats | None:
        """With every item; read it with `take(rows, mode="clip")`. None for an item that is like no other."""
        if not self.described.take(row, mode="clip"):
            return None
        terms = slice(*self._features.indptr[row : row + 2])
        return spread(self._holders, self._features.indices[terms], self._features.data[terms])

    def nearest(self, rows: Rows, among: Rows, count: int) -> Iterator[tuple[Rows, Floats]]:
        """For each row, up to `count` of `among` that are most like it, with their cosines."""
        asked = self._features[rows]
        holders = _last_entries(self._features[among].T.tocsr(), max(_LEAST_HOLDERS, _COMPARISONS // (asked.nnz + 1)))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            cosines = asked[first : first + _ROWS_AT_ONCE] @ holders
            found, starts = among.take(cosines.indices), cosines.indptr.tolist()
            for start, end in pairwise(starts):
                yield best(found[start:end], cosines.data[start:end], count)


def _last_entries(matrix: csr_array, count: int) -> csr_array:
    """Drop all but the last `count` entries of each row, in place."""
    ends = matrix.indptr[1:].repeat(np.diff(matrix.indptr))
    matrix.data[ends - np.arange(matrix.nnz) > count] = 0
    matrix.eliminate_zeros()
    return matrix
