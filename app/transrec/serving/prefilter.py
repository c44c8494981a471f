"""FAISS finds the items near a probe, so that only those need an exact score."""

from collections.abc import Iterator

import faiss
import numpy as np

from transrec.core.arrays import Floats, Mask, Rows
from transrec.serving.index import DEPTHS, Index, Trial

FLAT_UP_TO = 2_000
SCANNED_UP_TO = 50_000


def build_index(trial: Trial) -> Index | None:
    """The quickest index that keeps the trial's best items, or None where only scoring every item does."""
    # A margin over the 99% that is promised, and over 98% for a catalogue too large to scan, as a trial is a sample.
    needed = 0.995 if len(trial.vectors) <= SCANNED_UP_TO else 0.99
    for recipe, index in _quickest_first(trial.vectors):
        found_at = np.minimum(_depths_needed(index, trial), trial.suggested_at)
        for depth in DEPTHS:
            if (recall := float(np.mean(found_at <= depth))) >= needed:
                return Index(faiss.serialize_index(index), recipe, depth, recall)
    return None


def _quickest_first(vectors: Floats) -> Iterator[tuple[str, faiss.Index]]:
    count, width = vectors.shape
    codes = f"PQ{width}x4fs"
    if count > SCANNED_UP_TO:
        cells = int(count**0.5)
        index = _filled(recipe := f"IVF{cells},{codes}", vectors)
        for share in (32, 16, 8, 4, 2):
            index.nprobe = cells // share
            yield recipe, index
    if count > FLAT_UP_TO:
        yield codes, _filled(codes, vectors)
    yield "Flat", _filled("Flat", vectors)


def _filled(recipe: str, vectors: Floats) -> faiss.Index:
    index = faiss.index_factory(vectors.shape[1], recipe)
    index.train(vectors)
    index.add(vectors)
    return index


def _depths_needed(index: faiss.Index, trial: Trial) -> Floats:
    """For each best item, its place among the unseen items that the index returns."""
    places = np.full(trial.best.shape, np.inf)
    for request, (probe, seen, best) in enumerate(zip(trial.probes, trial.seen, trial.best, strict=True)):
        found = index.search(probe[None], DEPTHS[-1] + len(seen))[1][0]
        place, which = np.nonzero(found[~np.isin(found, seen), None] == best)
        places[request, which] = place + 1
    return places
