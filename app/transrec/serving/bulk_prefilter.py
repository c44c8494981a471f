"""The prefilter of an export on a GPU, which finds the nearest items for hundreds of users in one exact search."""

# FAISS's type stubs lack the forms that its Python wrappers add.
# mypy: disable-error-code="call-arg, arg-type"

from collections.abc import Iterable
from typing import Self

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.serving.exact_search import exact_index
from transrec.serving.filters import parse_filter
from transrec.serving.index import Index
from transrec.serving.prefilter import Prefilter
from transrec.serving.requests import ListOptions
from transrec.serving.selection import Scope
from transrec.serving.tastes import Personal, Taste
from transrec.serving.view import View

_MOST_NEAREST = 2048
"""FAISS's limit on a GPU."""
_USUALLY_SEEN = 200


class BulkPrefilter(Prefilter):
    """What the search has not covered, such as a user who has seen most of what is near, goes to the model's index."""

    def __init__(self, view: View, index: Index, vectors: Floats, scope: Scope, n: int) -> None:
        super().__init__(index)
        self._scorer, self._scope = view.model.scorer, scope
        self._rows = np.delete(scope.rows, view.cold.among(scope.rows))
        self._count = min(self.depth(n) + _USUALLY_SEEN, _MOST_NEAREST, len(self._rows))
        self._exact = exact_index(vectors.shape[1])
        self._exact.add(vectors[self._rows])
        self._found: dict[bytes, Rows] = {}

    @classmethod
    def of(cls, view: View, options: ListOptions) -> Self | None:
        """None for a model without an index."""
        if view.model.index is None or view.space is None:
            return None
        catalogue = view.catalogue
        scope = catalogue.meeting(parse_filter(options.filter), "filter") if options.filter else catalogue.eligible
        return cls(view, view.model.index, view.space.vectors, scope, options.n)

    def search_for(self, tastes: Iterable[Taste]) -> None:
        scorer = self._scorer
        probes = [scorer.probe(one.query) for one in tastes if isinstance(one, Personal) and one.scorer is scorer]
        if probes and self._count:
            places = self._exact.search(np.array(probes, np.float32), self._count)[1]
            self._found = {probe.tobytes(): rows for probe, rows in zip(probes, self._rows[places], strict=True)}

    def nearest(self, probe: Floats, scope: Scope, banned: Rows, depth: int, suggested: bool = False) -> Rows | None:
        found = self._found.get(probe.tobytes()) if scope is self._scope else None
        if found is not None and len(found := scope.admit(found, banned)) >= depth:
            return found[:depth]
        return super().nearest(probe, scope, banned, depth, suggested)
