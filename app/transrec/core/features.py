"""Attributes as a sparse matrix, in which the dot product of two rows says how alike they are."""

import re
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import TypeGuard

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array, safely_cast_index_arrays
from xxhash import xxh3_64_intdigest

from transrec.core.arrays import Floats, Rows
from transrec.core.attributes import Attributes, AttributeValue

Pair = tuple[str, AttributeValue]

Edges = Mapping[str, Sequence[float]]
"""For each numeric attribute, the values at which its bands meet."""

BANDS = 16
WORDS_READ = 100
_WORD = re.compile(r"\w\w+")


def band_edges(pairs: Iterable[Pair]) -> dict[str, list[float]]:
    """Cut each numeric attribute into bands that hold equally many of the values."""
    numbers = defaultdict(list)
    for name, value in pairs:
        if _is_number(value):
            numbers[name].append(float(value))
    cuts = np.arange(1, BANDS) / BANDS
    return {name: np.quantile(values, cuts, method="higher").tolist() for name, values in numbers.items()}


def terms(name: str, value: AttributeValue, edges: Edges) -> list[str]:
    """What one attribute can share with another: its value, members or words, or a narrow and a wide band."""
    if isinstance(value, str) and " " in value:
        words = dict.fromkeys(_WORD.findall(value.casefold())[:WORDS_READ])
        return [f"{name}={value}", *map(f"{name}~".__add__, words)]
    if isinstance(value, str | bool):
        return [f"{name}={value}"]
    if isinstance(value, list):
        return [f"{name}={member}" for member in dict.fromkeys(value)]
    band = bisect_right(edges.get(name, ()), value)
    return [f"{name}#{band}", f"{name}##{band // 4}"]


def _read(pairs: Iterable[Pair], edges: Edges) -> tuple[Rows, Rows, Floats]:
    """For each term of each pair: the pair, the term and its share. A long text counts no more than a short one.

    A term is held as its 64-bit hash, which takes far less room and suits NumPy.
    """
    hashes, counts = array("Q"), array("i")
    for name, value in pairs:
        found = terms(name, value, edges)
        hashes.extend(map(xxh3_64_intdigest, map(str.encode, found)))
        counts.append(len(found))
    lengths = np.asarray(counts)
    owners = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    return owners, np.asarray(hashes), lengths.take(owners) ** -0.5


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The terms that some rows share, each with its column and its weight."""

    edges: Edges
    hashes: Rows  # these two go by column, in order of hash
    weights: Floats

    def features(self, attributes: Sequence[Attributes]) -> csr_array:
        """Of rows that had no part in making the lexicon."""
        pairs, holders = _as_pairs(attributes)
        owners, hashes, shares = _read(pairs, self.edges)
        places = self.hashes.searchsorted(hashes)
        columns = np.where(places < self.hashes.searchsorted(hashes, "right"), places, -1)
        return self._weighed(holders, owners, columns, shares)

    def _weighed(self, holders: csr_array, owners: Rows, columns: Rows, shares: Floats) -> csr_array:
        owners, columns, shares = [values[columns >= 0] for values in (owners, columns, shares)]
        entries = (shares * self.weights[columns]).astype(np.float32), (owners, columns)
        matrix = holders @ csr_array(entries, (holders.shape[1], len(self.weights)))
        squares = csr_array((np.square(matrix.data, dtype=np.float64), matrix.indices, matrix.indptr), matrix.shape)
        norms = np.sqrt(squares @ np.ones(matrix.shape[1]))
        matrix = diags_array((1 / np.maximum(norms, 1e-12)).astype(np.float32)) @ matrix
        matrix.sort_indices()
        matrix.indices, matrix.indptr = safely_cast_index_arrays(matrix)  # to int32, which halves them
        return matrix


def term_matrix(pairs: Sequence[Pair], holders: csr_array) -> tuple[csr_array, Lexicon]:
    """`feature_matrix` for attributes given as distinct (name, value) pairs, and which rows hold which."""
    uses = np.ones(holders.shape[0], np.float32) @ holders
    edges = band_edges(compress(pairs, (uses > 0).tolist()))
    owners, hashes, shares = _read(islice(pairs, len(uses)), edges)
    # Arrow's own pool would keep the memory.
    numbered = pc.dictionary_encode(hashes, memory_pool=pa.system_memory_pool())
    found, places = numbered.dictionary.to_numpy(), numbered.indices.to_numpy()
    counts = np.bincount(places, uses[owners], len(found))
    shared = np.flatnonzero(counts > 1)
    shared = shared[found[shared].argsort()]
    columns, has_terms = np.full(len(found), -1, np.int32), np.zeros(len(uses), bool)
    columns[shared], has_terms[owners] = np.arange(len(shared)), True
    lexicon = Lexicon(edges, found[shared], np.log1p(np.count_nonzero(holders @ has_terms) / counts[shared]))
    return lexicon._weighed(holders, owners, columns[places], shares), lexicon


def feature_matrix(attributes: Sequence[Attributes]) -> csr_array:
    """Rows by terms, float32, TF-IDF. A row has length 1, or is empty where it shares no term with another."""
    return term_matrix(*_as_pairs(attributes))[0]


def _as_pairs(attributes: Sequence[Attributes]) -> tuple[list[Pair], csr_array]:
    pairs = [pair for one in attributes for pair in one.items()]
    starts, count = np.cumsum([0, *map(len, attributes)]), len(pairs)
    holders = csr_array((np.ones(count, bool), np.arange(count), starts), (len(attributes), count))
    return pairs, holders


def _is_number(value: AttributeValue) -> TypeGuard[int | float]:
    return isinstance(value, (int, float)) and not isinstance(value, bool)
