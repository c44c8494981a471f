"""Attributes as a sparse matrix, in which the dot product of two rows says how alike they are."""

import re
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, safely_cast_index_arrays

from transrec.core.arrays import Floats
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
        if isinstance(value, int | float) and not isinstance(value, bool):
            numbers[name].append(float(value))
    cuts = np.arange(1, BANDS) / BANDS
    return {name: np.quantile(values, cuts, method="higher").tolist() for name, values in numbers.items()}


def terms(name: str, value: AttributeValue, edges: Edges) -> list[str]:
    """What one attribute can share with another: its value, members or words, or a narrow and a wide band."""
    if isinstance(value, bool):
        found = [f"={value}"]
    elif isinstance(value, int | float):
        band = bisect_right(edges.get(name, ()), value)
        found = [f"#{band}", f"##{band // 4}"]
    elif isinstance(value, str):
        words = _WORD.findall(value.casefold())[:WORDS_READ] if " " in value else []
        found = [f"={value}", *(f"~{word}" for word in words)]
    else:
        found = [f"={member}" for member in value]
    return [name + term for term in dict.fromkeys(found)]


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The terms that some rows share, each with its column and its weight."""

    edges: Edges
    columns: dict[str, int]
    weights: Floats

    def features(self, attributes: Sequence[Attributes]) -> csr_array:
        """Of rows that had no part in making the lexicon."""
        return self._weighed(*_shares(*_as_pairs(attributes), self.edges))

    def _weighed(self, shares: csr_array, found: Sequence[str]) -> csr_array:
        columns = np.array([self.columns.get(term, -1) for term in found], np.int32)
        known = np.flatnonzero(columns >= 0)
        weights = csr_array((self.weights[columns[known]], (known, columns[known])), (len(found), len(self.weights)))
        matrix = shares @ weights
        norms = np.sqrt(matrix.multiply(matrix).sum(axis=1))
        matrix = csr_array(diags_array(1 / np.maximum(norms, 1e-12)) @ matrix, dtype=np.float32)
        matrix.sort_indices()
        matrix.indices, matrix.indptr = safely_cast_index_arrays(matrix)  # to int32, which halves them
        return matrix


def term_matrix(pairs: Sequence[Pair], holders: csr_array) -> tuple[csr_array, Lexicon]:
    """`feature_matrix` for attributes given as distinct (name, value) pairs, and which rows hold which."""
    edges = band_edges(pairs[pair] for pair in np.flatnonzero(np.bincount(holders.indices)).tolist())
    shares, found = _shares(pairs, holders, edges)
    counts = np.bincount(shares.indices, minlength=len(found))
    shared = np.flatnonzero(counts > 1)
    columns = {found[place]: column for column, place in enumerate(shared.tolist())}
    lexicon = Lexicon(edges, columns, np.log1p(np.count_nonzero(np.diff(shares.indptr)) / counts[shared]))
    return lexicon._weighed(shares, found), lexicon


def feature_matrix(attributes: Sequence[Attributes]) -> csr_array:
    """Rows by terms, float32, TF-IDF. A row has length 1, or is empty where it shares no term with another."""
    return term_matrix(*_as_pairs(attributes))[0]


def _as_pairs(attributes: Sequence[Attributes]) -> tuple[list[Pair], csr_array]:
    pairs = [pair for one in attributes for pair in one.items()]
    starts = np.cumsum([0, *map(len, attributes)])
    return pairs, csr_array((np.ones(len(pairs)), np.arange(len(pairs)), starts), (len(attributes), len(pairs)))


def _shares(pairs: Sequence[Pair], holders: csr_array, edges: Edges) -> tuple[csr_array, list[str]]:
    """Rows by terms, and those terms. A long description counts no more than a short category does."""
    columns: dict[str, int] = {}
    flat, starts = array("i"), array("q", [0])
    for pair in pairs:
        flat.extend([columns.setdefault(term, len(columns)) for term in terms(*pair, edges)])
        starts.append(len(flat))
    lengths = np.diff(starts)
    shares = np.repeat(np.maximum(lengths, 1) ** -0.5, lengths)
    return holders @ csr_array((shares, np.array(flat), np.array(starts)), (len(pairs), len(columns))), list(columns)
