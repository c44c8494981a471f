"""How alike items are by their attributes alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.features import Lexicon, term_matrix
from transrec.serving.catalogue import Catalogue
from transrec.serving.scorers.item_to_item import spread
from transrec.serving.selection import best
from transrec.serving.sparse_rows import with_rows

_COMPARISONS = 50_000_000
"""About how much work `nearest` may take. Past it, only the newest holders of each common term are compared."""
_LEAST_HOLDERS = 30
_FEW_ROWS, _ROWS_AT_ONCE = 16, 256


@dataclass(frozen=True, eq=False)
class Likeness:
    """Items newer than the catalogue that it describes are like nothing."""

    features: csr_array  # items by terms, and an empty row that stands for newer items
    holders: csr_array  # the same, terms by items
    lexicon: Lexicon
    stamps: Rows  # these two are of the attributes that it describes
    attributes_digest: bytes
    digest: bytes  # the same again if it was built whole, or else of the amendments that led to it

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        """The same for the same attributes, on any replica. It takes seconds for a large catalogue."""
        table = catalogue.attributes
        features, lexicon = term_matrix(table.pairs[: table.holders.shape[1]], table.holders)
        features.resize((len(catalogue) + 1, features.shape[1]))
        digest = catalogue.attributes_digest
        return cls(features, features.T.tocsr(), lexicon, catalogue.stamps, digest, digest)

    def amended(self, catalogue: Catalogue, edited: Rows) -> Self:
        """Quickly, with those items described anew in the old lexicon."""
        described = self.lexicon.features([catalogue.attributes.of(row) for row in edited.tolist()])
        features = with_rows(self.features, edited, described, len(catalogue) + 1)
        digest = sha256(self.digest + catalogue.attributes_digest).digest()
        return type(self)(
            features, features.T.tocsr(), self.lexicon, catalogue.stamps, catalogue.attributes_digest, digest
        )

    def edited(self, stamps: Rows) -> Rows:
        """The items whose attributes differ from those of an earlier or later catalogue."""
        size = max(len(stamps), len(self.stamps))
        theirs, own = (np.pad(some, (0, size - len(some))) for some in (stamps, self.stamps))
        return np.flatnonzero(theirs != own).astype(np.int32)

    @cached_property
    def described(self) -> Mask:
        return np.diff(self.features.indptr) > 0

    def cosines(self, row: int) -> Floats | None:
        """With every item; read it with `take(rows, mode="clip")`. None for an item that is like no other."""
        if not self.described.take(row, mode="clip"):
            return None
        terms = slice(*self.features.indptr[row : row + 2])
        return spread(self.holders, self.features.indices[terms], self.features.data[terms])

    def nearest(self, rows: Rows, among: Rows, count: int) -> Iterator[tuple[Rows, Floats]]:
        """For each described row, up to `count` of `among` that are most like it, with their cosines."""
        if len(rows) <= _FEW_ROWS:  # each by itself, which spares a pass over all the features
            for row in rows.tolist():
                cosines = self.cosines(row)
                assert cosines is not None
                alike = among[cosines.take(among) > 0]
                yield best(alike, cosines.take(alike), count)
            return
        asked = self.features[rows]
        holders = _last_entries(self.features[among].T.tocsr(), max(_LEAST_HOLDERS, _COMPARISONS // (asked.nnz + 1)))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            products = asked[first : first + _ROWS_AT_ONCE] @ holders
            found, starts = among.take(products.indices), products.indptr.tolist()
            for start, end in pairwise(starts):
                yield best(found[start:end], products.data[start:end], count)


def _last_entries(matrix: csr_array, count: int) -> csr_array:
    """Drop all but the last `count` entries of each row, in place."""
    ends = matrix.indptr[1:].repeat(np.diff(matrix.indptr))
    matrix.data[ends - np.arange(matrix.nnz) > count] = 0
    matrix.eliminate_zeros()
    return matrix
