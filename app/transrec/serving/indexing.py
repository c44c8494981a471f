"""Choosing a model's index: the cheapest that keeps the best items of a trial."""

# FAISS's type stubs lack the forms that its Python wrappers add.
# mypy: disable-error-code="attr-defined, union-attr"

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
_FEWEST_PROBED, _MORE_PROBED = 8, 1.5
_NEAR_EACH_PROBE = 100
_SAMPLED_A_CELL, _OUTWARD_BIAS = 40, 8
_SPARED = 0.001
"""The share of the best items that an inverted file may give up in order to bring fewer candidates."""

# Rough nanoseconds. They are set and not timed, so that the same model always gets the same index.
_A_CODE, _A_FLOAT, _A_CANDIDATE, _A_CELL = 0.025, 0.1, 600, 600


def build_index(trial: Trial) -> Index | None:
    """None where only scoring every item keeps the best."""
    # A margin over the 99% that is promised, and over 98% for a catalogue too large to scan, as a trial is a sample.
    needed = 0.995 if len(trial.vectors) <= SCANNED_UP_TO else 0.985
    chosen, least, sample = None, inf, _training_sample(trial)
    for recipe, an_item in _recipes(*trial.vectors.shape):
        if "IVF" not in recipe and an_item * len(trial.vectors) + _A_CANDIDATE * DEPTHS[0] >= least:
            continue
        index = _filled(recipe, trial, sample)
        for scan in _ever_wider(index, trial, an_item):
            if scan + _A_CANDIDATE * DEPTHS[0] >= least:
                break
            places = _places(index, trial)
            found_at = np.minimum(places, trial.suggested_at)
            depth = next((depth for depth in DEPTHS if np.mean(found_at <= depth) >= needed), None)
            if depth and (cost := scan + _A_CANDIDATE * depth) < least:
                recall = float(np.mean(found_at <= depth))
                chosen = Index(faiss.serialize_index(index), recipe, depth, recall)
                if "IVF" in recipe:
                    chosen = _trimmed(chosen, places, trial, max(needed, recall - _SPARED))
                least = cost
    return chosen


def _ever_wider(index: faiss.Index, trial: Trial, an_item: float) -> Iterator[float]:
    """Has the index probe more cells each time, and gives the cost of a search.

    Cells differ a hundredfold in size, and one kind of request may meet all the large ones. So the cost is that of the
    dearest tenth of the trial.
    """
    cells = faiss.try_extract_index_ivf(index)
    if cells is None:
        yield an_item * index.ntotal
        return
    sizes = np.array([cells.invlists.list_size(cell) for cell in range(cells.nlist)])
    order = cells.quantizer.search(index.chain.at(0).apply(trial.probes), cells.nlist)[1]
    costs, probed = np.quantile((_A_CELL + an_item * sizes[order]).cumsum(axis=1), 0.9, axis=0), _FEWEST_PROBED
    while cells.nprobe < cells.nlist:
        cells.nprobe, probed = min(probed, cells.nlist), int(probed * _MORE_PROBED)
        yield float(costs[cells.nprobe - 1])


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
    """FAISS factory strings, each with the cost of going through one item."""
    cells = f"IVF{_cell_count(count)}," if count > SCANNED_UP_TO else ""
    if count > FLAT_UP_TO:
        for kept in dict.fromkeys(min(kept, width) for kept in (*_WIDTHS, width)):
            yield f"PCAR{kept},{cells}PQ{kept}x4fs", kept * _A_CODE
    yield "Flat", width * _A_FLOAT


def _cell_count(items: int) -> int:
    return int(3 * items**0.5)


def _training_sample(trial: Trial) -> Floats:
    """The items that rank are outliers. In a plain sample they would get poor codes, and lie in large cells."""
    vectors, random = trial.vectors, np.random.default_rng(0)
    if len(vectors) > SCANNED_UP_TO:
        outwards = (np.vecdot(vectors, vectors) - 2 * (vectors @ vectors.mean(axis=0))).argsort()
        places = random.power(_OUTWARD_BIAS, _SAMPLED_A_CELL * _cell_count(len(vectors))) * (len(vectors) - 1)
        return vectors[outwards[places.astype(int)]]
    exact = exact_index(vectors.shape[1])
    exact.add(vectors)
    near = np.unique(exact.search(trial.practice_probes, _NEAR_EACH_PROBE)[1])
    return vectors[np.concatenate([random.choice(near, 1_000), random.integers(len(vectors), size=1_000)])]


def _places(index: faiss.Index, trial: Trial) -> Floats:
    """For each best item, its place among the unseen items that the index returns."""
    places = np.full(trial.best.shape, np.inf)
    for request, (probe, seen, best) in enumerate(zip(trial.probes, trial.seen, trial.best, strict=True)):
        found = index.search(probe[None], DEPTHS[-1] + len(seen))[1][0]
        place, which = np.nonzero(found[~np.isin(found, seen), None] == best)
        places[request, which] = place + 1
    return places
