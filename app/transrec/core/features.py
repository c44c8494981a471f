"""Attributes as a sparse matrix, in which the dot product of two rows says how alike they are."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array, diags_array

from transrec.core.attributes import Attributes, AttributeValue

Edges = Mapping[str, Sequence[float]]
"""For each numeric attribute, the values at which its bands meet."""

BANDS = 16
WORDS_READ = 100
_WORD = re.compile(r"\w\w+")


def band_edges(pairs: Iterable[tuple[str, AttributeValue]]) -> dict[str, list[float]]:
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


def term_matrix(pairs: Sequence[tuple[str, AttributeValue]], holders: csr_array) -> csr_array:
    """`feature_matrix` for attributes given as distinct (name, value) pairs, and which rows hold which."""
    edges = band_edges(pairs[pair] for pair in np.unique(holders.indices).tolist())
    columns: dict[str, int] = {}
    found = [[columns.setdefault(term, len(columns)) for term in terms(*pair, edges)] for pair in pairs]
    lengths = np.array([len(some) for some in found], np.int64)
    # A long description counts no more than a short category does.
    shares = np.repeat(np.maximum(lengths, 1) ** -0.5, lengths)
    flat = np.array([column for some in found for column in some], np.int32)
    matrix = holders @ csr_array((shares, flat, np.r_[0, lengths.cumsum()]), (len(pairs), len(columns)))
    counts = np.bincount(matrix.indices, minlength=len(columns))
    shared = np.flatnonzero(counts > 1)
    described = np.count_nonzero(np.diff(matrix.indptr))
    matrix = matrix[:, shared] @ diags_array(np.log1p(described / counts[shared]))
    norms = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    matrix = csr_array(diags_array(1 / np.maximum(norms, 1e-12)) @ matrix, dtype=np.float32)
    matrix.sort_indices()
    return matrix


def feature_matrix(attributes: Sequence[Attributes]) -> csr_array:
    """Rows by terms, float32, TF-IDF. A row has length 1, or is empty where it shares no term with another."""
    pairs = [pair for one in attributes for pair in one.items()]
    starts = np.cumsum([0, *map(len, attributes)])
    holders = csr_array((np.ones(len(pairs)), np.arange(len(pairs)), starts), (len(attributes), len(pairs)))
    return term_matrix(pairs, holders)
