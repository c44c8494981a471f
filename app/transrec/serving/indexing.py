"""Choosing a model's index: the cheapest that keeps the best items of a trial."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import faiss
import numpy as np

from transrec.core.arrays import Floats
from transrec.serving.exact_search import exact_index
from transrec.serving.index import DEPTHS, Index, Trial

FLAT_UP_TO = 2_000
SCANNED_UP_TO = 50_000
_WIDTHS = (32, 64)
_SHARES_PROBED = (64, 32, 16, 8, 4, 2, 1)
_NEAR_EACH_PROBE = 100
_SPARED = 0.001
"""The share of the best items that an inverted file may give up in order to bring fewer candidates."""

# Rough nanoseconds. They are set and not timed, so that the same model always gets the same index.
_A_CODE, _A_FLOAT, _A_CANDIDATE = 0.025, 0.1, 600


def build_index(trial: Trial) -> Index | None:
    """None where only scoring every item keeps the best."""
    # A margin over the 99% that is promised, and over 98% for a catalogue too large to scan, as a trial is a sample.
    needed = 0.995 if len(trial.vectors) <= SCANNED_UP_TO else 0.985
    chosen, least, sample = None, inf, _training_sample(trial)
    for recipe, whole_scan in _recipes(*trial.vectors.shape):
        shares = _SHARES_PROBED if "IVF" in recipe else (1,)
        if whole_scan / shares[0] + _A_CANDIDATE * DEPTHS[0] >= least:
            continue
        index = _filled(recipe, trial, sample)
        for share in shares:
            if cells := faiss.try_extract_index_ivf(index):
                cells.nprobe = max(1, cells.nlist // share)
            places = _places(index, trial)
            found_at = np.minimum(places, trial.suggested_at)
            depth = next((depth for depth in DEPTHS if np.mean(found_at <= depth) >= needed), None)
            if depth and (cost := whole_scan / share + _A_CANDIDATE * depth) < least:
                recall = float(np.mean(found_at <= depth))
                chosen = Index(faiss.serialize_index(index), recipe, depth, recall)
                if cells:
                    chosen = _trimmed(chosen, places, trial, max(needed, recall - _SPARED))
                least = cost
    return chosen


def _trimmed(index: Index, places: Floats, trial: Trial, needed: float) -> Index:
    """Where the scorer's suggestions are what needs the depth, the index's farther items are not worth a score."""
    for nearest in DEPTHS[: DEPTHS.index(index.depth)]:
        if (recall := float(np.mean((places <= nearest) | (trial.suggested_at <= index.depth)))) >= needed:
            return replace(index, nearest=nearest, recall=recall)
    return index


def _filled(recipe: str, trial: Trial, sample: Floats) -> faiss.Index:
    """An inverted file keeps its items' rows. Other kinds need a map, unless the rows have no gap."""
    in_cells, gapless = "IVF" in recipe, trial.rows[-1] + 1 == len(trial.rows)
    index = faiss.index_factory(trial.vectors.shape[1], recipe if in_cells or gapless else f"IDMap,{recipe}")
    if in_cells:
        cells = faiss.extract_index_ivf(index)
        cells.clustering_index = assigner = exact_index(cells.d)  # noqa: F841  FAISS keeps no reference to it
    index.train(sample)
    if gapless:
        index.add(trial.vectors)
    else:
        index.add_with_ids(trial.vectors, trial.rows.astype(np.int64))
    return index


def _recipes(count: int, width: int) -> Iterator[tuple[str, float]]:
    """FAISS factory strings, each with the cost of going through all of its items."""
    cells = f"IVF{int(count**0.5)}," if count > SCANNED_UP_TO else ""
    if count > FLAT_UP_TO:
        for kept in dict.fromkeys(min(kept, width) for kept in (*_WIDTHS, width)):
            yield f"PCAR{kept},{cells}PQ{kept}x4fs", count * kept * _A_CODE
    yield "Flat", count * width * _A_FLOAT


def _training_sample(trial: Trial) -> Floats:
    """Half at random, and half from near real probes. The items that rank are outliers, and would get poor codes."""
    vectors, random = trial.vectors, np.random.default_rng(0)
    exact = exact_index(vectors.shape[1])
    exact.add(vectors)
    near = np.unique(exact.search(trial.practice_probes, _NEAR_EACH_PROBE)[1])
    half = max(1_000, 20 * int(len(vectors) ** 0.5)) if len(vectors) > SCANNED_UP_TO else 1_000
    return vectors[np.concatenate([random.choice(near, half), random.integers(len(vectors), size=half)])]


def _places(index: faiss.Index, trial: Trial) -> Floats:
    """For each best item, its place among the unseen items that the index returns."""
    places = np.full(trial.best.shape, np.inf)
    for request, (probe, seen, best) in enumerate(zip(trial.probes, trial.seen, trial.best, strict=True)):
        found = index.search(probe[None], DEPTHS[-1] + len(seen))[1][0]
        place, which = np.nonzero(found[~np.isin(found, seen), None] == best)
        places[request, which] = place + 1
    return places
