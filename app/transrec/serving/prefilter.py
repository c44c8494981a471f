"""FAISS finds the items near a probe, so that only those need an exact score."""

# FAISS's type stubs lack the forms that its Python wrappers add.
# mypy: disable-error-code="attr-defined, call-arg, arg-type"

import faiss
import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.errors import BrokenModel
from transrec.serving.index import TOP, Index
from transrec.serving.selection import Scope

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
        self._cells = faiss.try_extract_index_ivf(self._index)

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
        if self._cells is None:
            return faiss.SearchParameters(sel=selector)
        # The fewer the items in scope, the farther away the best of them lie.
        cells = int(self._cells.nprobe * (len(scope.mask) / max(1, scope.count)) ** 0.5)
        return faiss.SearchParametersIVF(sel=selector, nprobe=min(cells, self._cells.nlist))
