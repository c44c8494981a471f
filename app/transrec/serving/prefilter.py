"""FAISS finds the items near a probe, so that only those need an exact score."""

from collections.abc import Iterator

import faiss
import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.errors import BrokenModel
from transrec.serving.index import DEPTHS, TOP, Index, Trial
from transrec.serving.selection import Scope

FLAT_UP_TO = 2_000
SCANNED_UP_TO = 50_000
_NARROW_SHARE = 0.002
_BANNED_SKIPPED = 500


class Prefilter:
    def __init__(self, index: Index) -> None:
        self._depth = index.depth
        self._data = index.data  # FAISS reads the memory map in place, so workers share it
        try:
            reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(index.data), index.data.size)
            self._index = faiss.read_index(reader, faiss.IO_FLAG_MMAP_IFC)
        except RuntimeError:
            raise BrokenModel("This FAISS cannot read the model's index. Upgrade it, or train again.") from None

    def depth(self, count: int) -> int:
        """How many candidates to take from each source for a list of that length."""
        return self._depth if count <= TOP else int(self._depth * (count / TOP) ** 0.8) + count

    def pays(self, scope: Scope, depth: int) -> bool:
        """Whether a search beats scoring the whole scope."""
        return scope.count > max(8 * depth, _NARROW_SHARE * len(scope.mask))

    def nearest(self, probe: Floats, scope: Scope, banned: Rows, depth: int) -> Rows | None:
        """Rows among which are the `depth` nearest that are in the scope and not banned. None if it finds too few."""
        if len(banned) > _BANNED_SKIPPED:
            scope = scope.without(banned)
        else:
            depth += len(banned)
        parameters = None
        if scope.count < len(scope.mask):
            parameters = self._within(scope)
        faiss.omp_set_num_threads(1)  # it is set for each thread, and one probe is too little to share out
        distances, rows = np.empty(depth, np.float32), np.empty(depth, np.int64)
        probe, pointer = np.ascontiguousarray(probe, np.float32), faiss.swig_ptr
        self._index.search_c(1, pointer(probe), depth, pointer(distances), pointer(rows), parameters)
        return rows if rows[-1] >= 0 else None

    def _within(self, scope: Scope) -> faiss.SearchParameters:
        selector = faiss.IDSelectorBitmap(scope.bits)
        if not isinstance(self._index, faiss.IndexIVF):
            return faiss.SearchParameters(sel=selector)
        # The fewer the items in scope, the farther away the best of them lie.
        cells = int(self._index.nprobe * (len(scope.mask) / max(1, scope.count)) ** 0.5)
        return faiss.SearchParametersIVF(sel=selector, nprobe=min(cells, self._index.nlist))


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
