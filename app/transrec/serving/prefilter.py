"""FAISS finds the items near a probe, so that only those need an exact score."""

# FAISS's type stubs lack the forms that its Python wrappers add.
# mypy: disable-error-code="attr-defined, call-arg, arg-type"

from collections.abc import Iterator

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
        self._depth, self._nearest = index.depth, index.nearest or index.depth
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

    def nearest(self, probe: Floats, scope: Scope, banned: Rows, depth: int, suggested: bool = False) -> Rows | None:
        """Rows among which are the `depth` nearest that are in the scope and not banned. None if it finds too few.

        Fewer may do where the scorer has `suggested` others, though the narrower the scope, the less those help.
        """
        count = depth
        if suggested:
            count = min(depth, depth * self._nearest * len(scope.mask) ** 2 // (self._depth * scope.count**2))
        if len(banned) > _BANNED_SKIPPED:
            scope, banned = scope.without(banned), banned[:0]
        count += len(banned)
        distances, rows = np.empty(count, np.float32), np.empty(count, np.int64)
        probe, pointer = np.ascontiguousarray(probe, np.float32), faiss.swig_ptr
        faiss.omp_set_num_threads(1)  # it is set for each thread, and one probe is too little to share out
        for parameters in self._ever_wider(scope, depth):
            self._index.search_c(1, pointer(probe), count, pointer(distances), pointer(rows), parameters)
            if rows[-1] >= 0:
                return rows
        return None

    def _ever_wider(self, scope: Scope, depth: int) -> Iterator[faiss.SearchParameters | None]:
        within = {"sel": faiss.IDSelectorBitmap(scope.bits)} if scope.count < len(scope.mask) else {}
        if self._cells is None:
            yield faiss.SearchParameters(**within) if within else None
            return
        # The longer the list and the fewer the items in scope, the farther away the best of them lie.
        cells = int(self._cells.nprobe * max(1, depth / self._depth * len(scope.mask) / (scope.count + 1)) ** 0.5)
        while cells < self._cells.nlist:
            yield faiss.SearchParametersIVF(nprobe=cells, **within) if within or cells != self._cells.nprobe else None
            cells *= 4
        yield faiss.SearchParametersIVF(nprobe=self._cells.nlist, **within)
