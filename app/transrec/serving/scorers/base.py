"""The one interface between trained weights and everything that ranks with them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.profile import Profile
from transrec.core.trends import Trends

Query = TypeVar("Query")


@dataclass(frozen=True)
class Translation:
    """The vectors behind one score of a TransRec model."""

    p: Floats
    r: Floats
    q: Floats
    attention: Floats

    @property
    def distance(self) -> float:
        return float(np.square(self.p + self.r - self.q, dtype=np.float64).sum())


class Scorer(ABC, Generic[Query]):
    """Turns a profile into a query, and a query into item scores. Higher is better.

    A scorer is a frozen dataclass whose fields are NumPy arrays, SciPy CSR arrays, JSON values or other
    scorers, so that one routine saves them all. Loaded arrays are read-only memory maps.
    """

    keyed_by_user: ClassVar[bool] = False
    """Whether `encode` reads `Profile.row`. The model then keeps the users' ids."""
    log_odds: ClassVar[bool] = True
    """Whether a score is the log of a chance, less a constant. If not, it is in proportion to one."""

    @property
    @abstractmethod
    def n_items(self) -> int: ...

    @abstractmethod
    def encode(self, profile: Profile) -> Query:
        """Do the work that is the same for every item. The history may be empty."""

    @abstractmethod
    def score(self, query: Query, rows: Rows) -> Floats:
        """The exact, finite float32 score of each row, in a new array."""

    def parts(self, query: Query, row: int) -> dict[str, float]:
        """Named shares of the item's score, which add up to it."""
        return {"affinity": float(self.score(query, np.array([row], np.int32))[0])}

    def translation(self, query: Query, row: int) -> Translation | None:
        return None

    def popularity(self, query: Query, rows: Rows) -> Floats:
        """The part of `score` that comes from live trends. Rows may be of items newer than the model."""
        return np.zeros(len(rows), np.float32)

    def item_vectors(self) -> Floats | None:
        """(items, width), float32, for the prefilter's index. None where every item is scored instead."""
        return None

    def probe(self, query: Query) -> Floats:
        """For a scorer with item vectors: a point whose nearest vectors, in L2, hold the best items."""
        raise NotImplementedError

    def suggest(self, query: Query, count: int) -> Rows:
        """Rows that may rank well though they lie far from the probe: about `count` for each reason."""
        return np.empty(0, np.int32)

    def prepare(self, trends: Trends) -> None:
        """Do ahead of the requests any work over the whole catalogue that new trends need."""

    def components(self) -> dict[str, "Scorer"]:
        """For a blend: the scorers that it is made of, by the name of their part."""
        return {}
