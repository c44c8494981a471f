"""How alike items are by their attributes alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.digests import differing, digest_of, trimmed
from transrec.core.features import Lexicon, term_matrix
from transrec.serving.catalogue import Catalogue
from transrec.serving.scorers.item_to_item import spread
from transrec.serving.scorers.simd import kernel, seal
from transrec.serving.selection import NO_ROWS, best_of_each

_COMPARISONS, _COMPARISONS_AMENDING = 50_000_000, 10_000_000
"""About how much work `nearest` may take. Past it, only the newest holders of each common term are compared."""
_LEAST_HOLDERS, _MOST_HOLDERS_AMENDING = 30, 20_000
_COMPARISONS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class Descriptions:
    """The terms of every item. They are the same for the same attributes, on any replica."""

    features: csr_array  # items by terms, and an empty row that stands for newer items
    holders: csr_array  # the same, terms by items
    lexicon: Lexicon
    stamps: Rows  # of the attributes, up to the last item that has any

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        """It takes seconds for a large catalogue."""
        stamps = trimmed(catalogue.stamps)
        features, lexicon = term_matrix(catalogue.attributes.pairs, catalogue.attributes.holders)
        features.resize((len(stamps) + 1, features.shape[1]))
        return cls(features, _sealed(features.T.tocsr()), lexicon, stamps)

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self.stamps)


@dataclass(frozen=True, eq=False)
class Likeness:
    """Descriptions, which workers share, with the few items that were edited since kept apart."""

    whole: Descriptions
    amendments: Rows  # the items described anew, in order
    amended_features: csr_array
    stamps: Rows  # these two are of the attributes that it describes
    attributes_digest: bytes
    digest: bytes  # the same again without amendments, or else of those that led to it

    @classmethod
    def of(cls, whole: Descriptions) -> Self:
        return cls(whole, NO_ROWS, whole.features[:0], whole.stamps, whole.digest, whole.digest)

    def amended(self, catalogue: Catalogue, edited: Rows) -> Self:
        """Quickly, with those items described anew in the old lexicon."""
        described = self.whole.lexicon.features([catalogue.attributes.of(row) for row in edited.tolist()])
        amendments, newest = np.unique(np.concatenate((edited, self.amendments)), return_index=True)
        return replace(
            self,
            amendments=amendments,
            amended_features=vstack((described, self.amended_features))[newest],
            stamps=catalogue.stamps,
            attributes_digest=catalogue.attributes_digest,
            digest=sha256(self.digest + catalogue.attributes_digest).digest(),
        )

    def edited(self, catalogue: Catalogue) -> Rows:
        return differing(self.stamps, catalogue.stamps)

    def cosines(self, row: int) -> Floats | None:
        """With every item; read it with `take(rows, mode="clip")`. None for an item that is like no other."""
        features, line = self.amended_features, int(self.amendments.searchsorted(row))
        if line == len(self.amendments) or self.amendments[line] != row:
            features, line = self.whole.features, min(row, len(self.whole.stamps))
        span = slice(*features.indptr[line : line + 2])
        if span.start == span.stop:
            return None
        terms, weights = features.indices[span].copy(), features.data[span].copy()  # writable, however they were loaded
        cosines = spread(self.whole.holders, terms, weights)
        if len(self.amendments):
            cosines = np.pad(cosines, (0, self._size - len(cosines)))
            cosines[self.amendments] = spread(self._amended_holders, terms, weights)
        return cosines

    def nearest(self, rows: Rows, among: Mask, count: int) -> tuple[Rows, Rows, Floats]:
        """Those rows that have terms, each with a line of the items in `among` most like it, and of their cosines.

        Where fewer than `count` are like it at all, its cosines end in zeros.
        """
        asked = self._features(rows)
        described = np.flatnonzero(np.diff(asked.indptr))
        rows, asked = rows[described], asked[described]
        near, alike = np.zeros((len(rows), count), np.int32), np.zeros((len(rows), count), np.float32)
        if not len(rows):
            return rows, near, alike
        most = _COMPARISONS // asked.nnz
        if len(self.amendments):
            most = min(_COMPARISONS_AMENDING // asked.nnz, _MOST_HOLDERS_AMENDING)
        terms = np.bincount(asked.indices, minlength=asked.shape[1]) > 0
        holders = self._newest_holders(terms, among, max(most, _LEAST_HOLDERS))
        parts = 1 + int(np.diff(holders.indptr).take(asked.indices).sum()) // _COMPARISONS_AT_ONCE
        for first, last in pairwise(np.linspace(0, len(rows), parts + 1, dtype=int).tolist()):
            products = asked[first:last] @ holders
            best_of_each(products.indptr, products.indices, products.data, near[first:last], alike[first:last])
        return rows, near, alike

    def _features(self, rows: Rows) -> csr_array:
        lines = self.whole.features[np.minimum(rows, len(self.whole.stamps))]
        if not len(self.amendments):
            return lines
        amended = len(rows) + self.amendments.searchsorted(rows)
        return vstack((lines, self.amended_features))[
            np.where(np.isin(rows, self.amendments), amended, np.arange(len(rows)))
        ]

    def _newest_holders(self, terms: Mask, among: Mask, most: int) -> csr_array:
        """Terms by items. Each of those terms has up to `most` of the items in `among`, and as many amended ones."""
        among = np.pad(among, (0, max(0, self._size - len(among))))
        amended = _last_entries(self._amended_holders, terms, among[self.amendments], most)
        among[self.amendments] = False
        whole = _last_entries(self.whole.holders, terms, among, most)
        whole.resize(shape := (len(terms), self._size))
        return whole + csr_array((amended.data, self.amendments[amended.indices], amended.indptr), shape)

    @property
    def _size(self) -> int:
        return max(len(self.stamps), len(self.whole.stamps)) + 1

    @cached_property
    def _amended_holders(self) -> csr_array:
        return _sealed(self.amended_features.T.tocsr())


def _sealed(matrix: csr_array) -> csr_array:
    seal(matrix.data, matrix.indices, matrix.indptr)
    return matrix


def _last_entries(matrix: csr_array, rows: Mask, columns: Mask, count: int) -> csr_array:
    """With only the last `count` entries that each of those rows has in those columns."""
    kept, starts = _find_last(matrix.indptr, matrix.indices, rows, columns, count)
    return csr_array((matrix.data.take(kept), matrix.indices.take(kept), starts), matrix.shape)


@kernel
def _find_last(starts: Rows, indices: Rows, rows: Mask, columns: Mask, count: int) -> tuple[Rows, Rows]:
    kept, kept_starts, filled = np.empty(len(indices), np.int32), np.zeros(len(starts), np.int32), 0
    for row in range(len(rows)):
        first, found = starts[row + 1], 0
        while rows[row] and found < count and first > starts[row]:
            first -= 1
            found += columns[indices[first]]
        for entry in range(first, starts[row + 1]):
            kept[filled] = entry
            filled += columns[indices[entry]]
        kept_starts[row + 1] = filled
    return kept[:filled], kept_starts
