"""One model with the catalogue and trends of one moment: all that a list depends on, but for its users."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, Self

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.digests import differing
from transrec.core.ids import IdMap
from transrec.core.trends import SPANS, Trends
from transrec.serving.catalogue import Catalogue
from transrec.serving.cold_start import ColdItems
from transrec.serving.likeness import Likeness
from transrec.serving.model import Model
from transrec.serving.prefilter import Prefilter
from transrec.serving.scorers.popularity import PopularityScorer
from transrec.serving.selection import best
from transrec.serving.trend_line import TrendLine

_BESTSELLERS = 2_000
_RISING = 10

_BY_COUNT = PopularityScorer(np.isinf(SPANS).astype(np.float32), 0)
NO_MODEL = Model("popular", _BY_COUNT, _BY_COUNT, IdMap([]), IdMap([]), Trends.empty(0), watermark=0)
"""What serves until a model is live."""


class ItemSpace:
    """A model's item vectors, for a model that has them."""

    def __init__(self, vectors: Floats) -> None:
        self.vectors = vectors
        self.norms = np.maximum(np.sqrt(np.vecdot(vectors, vectors)), np.float32(1e-12))
        self.typical_norm = np.median(self.norms)


@dataclass(frozen=True, eq=False)
class View:
    model_id: int | None
    model: Model
    folder: str  # of the model's files
    setup: str  # the release and the settings that bear on a list
    prefilter: Prefilter | None
    space: ItemSpace | None
    trend_line: TrendLine
    catalogue: Catalogue
    cold: ColdItems
    trends: Trends
    arrival: int  # of the last event that the trends count

    def but(self, **changes: Any) -> Self:
        """A changed view, whose trends cover its catalogue."""
        size = len(changes.get("catalogue", self.catalogue))
        changes["trends"] = changes.get("trends", self.trends).covering(size)
        view = replace(self, **changes)
        if "bestsellers" in vars(self) and self._has_bestsellers_of(view):
            vars(view)["bestsellers"] = self.bestsellers
        return view

    def _has_bestsellers_of(self, other: Self) -> bool:
        """Whether the trends are the same, and the items that came or went rank below them all."""
        if len(self.bestsellers) < _BESTSELLERS or self.trends.digest != other.trends.digest:
            return False
        changed = differing(self.catalogue.eligible.mask, other.catalogue.eligible.mask)
        scores = self.model.popular.score(other.trends, np.append(changed, self.bestsellers[-1]))
        return bool((scores[:-1] < scores[-1]).all())

    def prepared(self) -> Self:
        """Do now the work over the whole catalogue that would otherwise hold up the next request."""
        _ = self.digest, self.bestsellers, self.rising
        for scorer in filter(None, (self.model.scorer, self.model.audiences)):
            scorer.prepare(self.trends)
        return self

    @property
    def likeness(self) -> Likeness:
        return self.cold.likeness

    @cached_property
    def model_name(self) -> str | None:
        return None if self.model_id is None else str(self.model_id)

    @cached_property
    def digest(self) -> bytes:
        """Two views with the same digest give the same lists, on any replica."""
        digest = sha256(f"{self.model_id} {self.folder} {self.setup} {self.arrival}".encode())
        digest.update(self.catalogue.digest + self.likeness.digest + self.trends.digest)
        return digest.digest()

    @cached_property
    def bestsellers(self) -> Rows:
        """The head of the list for users of whom nothing is known."""
        rows = self.catalogue.eligible.rows
        return best(rows, self.model.popular.score(self.trends, rows), _BESTSELLERS)[0]

    @cached_property
    def rising(self) -> Rows:
        """The first bestsellers that the model has not trained on."""
        rows = self.bestsellers[self.cold.among(self.bestsellers)]
        return rows[self.trends.counts[rows, 0] > 0][:_RISING]

    @cached_property
    def learned(self) -> bool:
        """Whether the model knows more than what is popular."""
        return not isinstance(self.model.scorer, PopularityScorer)
