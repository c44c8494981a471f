"""How alike items are by their attributes alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.features import Lexicon, Pair, Reading, term_matrix
from transrec.serving.catalogue import Catalogue
from transrec.serving.scorers.item_to_item import spread
from transrec.serving.selection import NO_ROWS, best, best_of_each
from transrec.serving.sparse_rows import with_rows

_COMPARISONS, _COMPARISONS_AMENDING = 50_000_000, 10_000_000
"""About how much work `nearest` may take. Past it, only the newest holders of each common term are compared."""
_LEAST_HOLDERS = 30
_FEW_ROWS = 16
_COMPARISONS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Likeness:
    """Items newer than the catalogue that it describes are like nothing."""

    features: csr_array  # items by terms, and an empty row that stands for newer items
    holders: csr_array  # the same, terms by items, as they were built whole
    amendments: Rows  # the items described anew since then
    lexicon: Lexicon
    pairs: list[Pair]  # the attribute table's, and their terms
    reading: Reading
    stamps: Rows  # these two are of the attributes that it describes
    attributes_digest: bytes
    digest: bytes  # the same again if it was built whole, or else of the amendments that led to it

    @classmethod
    def of(cls, catalogue: Catalogue, earlier: "Likeness | None" = None) -> Self:
        """The same for the same attributes, on any replica. It takes seconds for a large catalogue.

        An earlier one spares it reading most of the text again, during which requests would wait for the interpreter.
        """
        pairs, holders = catalogue.attributes.pairs, catalogue.attributes.holders
        reading = earlier.reading if earlier and earlier.pairs is pairs else Reading()
        reading = reading.extended(pairs, holders.shape[1])
        features, lexicon = term_matrix(pairs, holders, reading)
        features.resize((len(catalogue) + 1, features.shape[1]))
        digest = catalogue.attributes_digest
        return cls(features, features.T.tocsr(), NO_ROWS, lexicon, pairs, reading, catalogue.stamps, digest, digest)

    def amended(self, catalogue: Catalogue, edited: Rows) -> Self:
        """Quickly, with those items described anew in the old lexicon."""
        described = self.lexicon.features([catalogue.attributes.of(row) for row in edited.tolist()])
        return replace(
            self,
            features=with_rows(self.features, edited, described, len(catalogue) + 1),
            amendments=np.union1d(self.amendments, edited),
            stamps=catalogue.stamps,
            attributes_digest=catalogue.attributes_digest,
            digest=sha256(self.digest + catalogue.attributes_digest).digest(),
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
        span = slice(*self.features.indptr[row : row + 2])
        terms, weights = self.features.indices[span], self.features.data[span]
        cosines = spread(self.holders, terms, weights)
        if len(self.amendments):
            cosines = np.pad(cosines, (0, self.features.shape[0] - len(cosines)))
            cosines[self.amendments] = spread(self._amended_holders, terms, weights)
        return cosines

    def nearest(self, rows: Rows, among: Rows, count: int) -> tuple[Rows, Floats]:
        """For each described row, a line of those of `among` that are most like it, and of their cosines.

        Where fewer than `count` are like it at all, its cosines end in zeros.
        """
        near, alike = np.zeros((len(rows), count), np.int32), np.zeros((len(rows), count), np.float32)
        if len(rows) <= _FEW_ROWS:  # each by itself, which spares a pass over all the features
            for line, row in enumerate(rows.tolist()):
                cosines = self.cosines(row)
                assert cosines is not None
                found, theirs = best(among, cosines.take(among), count)
                near[line, : len(found)], alike[line, : len(found)] = found, theirs
            return near, alike
        asked = self.features[rows]
        most = max(_LEAST_HOLDERS, (_COMPARISONS_AMENDING if len(self.amendments) else _COMPARISONS) // (asked.nnz + 1))
        holders = _last_entries(self.features[among].T.tocsr(), most)
        parts = 1 + asked.nnz * min(most, len(among)) // _COMPARISONS_AT_ONCE
        for first, last in pairwise(np.linspace(0, len(rows), parts + 1, dtype=int).tolist()):
            products = asked[first:last] @ holders
            best_of_each(
                products.indptr, among.take(products.indices), products.data, near[first:last], alike[first:last]
            )
        return near, alike

    @cached_property
    def _amended_holders(self) -> csr_array:
        return self.features[self.amendments].T.tocsr()


def _last_entries(matrix: csr_array, count: int) -> csr_array:
    """With only the last `count` entries of each row."""
    lengths = np.minimum(np.diff(matrix.indptr), count)
    starts = np.pad(lengths, (1, 0)).cumsum(dtype=lengths.dtype)
    kept = np.arange(starts[-1]) + (matrix.indptr[1:] - starts[1:]).repeat(lengths)
    return csr_array((matrix.data.take(kept), matrix.indices.take(kept), starts), matrix.shape)
