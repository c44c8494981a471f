"""A model's candidate index as it is saved, and the trial that an index must pass. Free of FAISS."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import GAP_EDGES
from transrec.core.interactions import Interactions
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.scorers.base import Scorer

TOP = 10
DEPTHS = (20, 30, 50, 70, 100, 150, 200, 300, 500, 1000)
SMALLEST_INDEXED = 500
"""Below this many items it is as quick to score them all."""
_FEWEST_TRAINED = 100
_PAUSES = [0, *(1.5 * GAP_EDGES)]
"""One of each step, as each moves the probe and the blend's weights in its own way."""
_FEWEST_REQUESTS, _MOST_REQUESTS, _SCORES = 200, 400, 100_000_000


@dataclass(frozen=True, eq=False)
class Index:
    data: Rows  # uint8, the serialised FAISS index
    recipe: str  # its FAISS factory string
    depth: int  # the candidates to take from each source for a list of TOP items
    recall: float  # the share of the exact top that those held in the trial
    nearest: int | None = None  # how many of the index's own were needed for that, if fewer


@dataclass(frozen=True, eq=False)
class Trial:
    """Sample requests with their exact best items."""

    rows: Rows  # of the items with events. The vectors of the others are untrained, so nearness says nothing of them
    vectors: Floats  # of those rows
    practice_probes: Floats  # of other requests, for an index to learn from
    probes: Floats  # (requests, width)
    seen: list[Rows]
    best: Rows  # (requests, TOP)
    suggested_at: Rows  # (requests, TOP): the least depth at which the scorer suggests the item by itself

    @classmethod
    def of(cls, scorer: Scorer, log: Interactions, trends: Trends, seed: int = 0) -> Self | None:
        """None where the scorer needs no index."""
        vectors = scorer.item_vectors()
        random, rows = np.random.default_rng(seed), np.flatnonzero(~trends.unheard_of).astype(np.int32)
        if vectors is None or len(vectors) < SMALLEST_INDEXED or len(rows) < _FEWEST_TRAINED:
            return None
        active = np.flatnonzero(np.diff(log.starts))

        def request(user: int) -> Any:
            history = log.history(user)
            away = history.away(history.times[-1] + random.choice(_PAUSES))
            return scorer.encode(Profile(history, trends, away, row=user))

        practice = [scorer.probe(request(user)) for user in random.choice(active, _MOST_REQUESTS).tolist()]
        probes, seen, best, suggested_at = [], [], [], []
        for user in random.choice(active, np.clip(_SCORES // len(rows), _FEWEST_REQUESTS, _MOST_REQUESTS)).tolist():
            query, items = request(user), log.history(user).items
            scores = scorer.score(query, rows)
            scores[np.isin(rows, items)] = -np.inf
            places = np.argpartition(-scores, TOP)[:TOP]
            top, least = rows[places], np.where(np.isfinite(scores[places]), np.inf, 0)
            probes.append(scorer.probe(query))
            seen.append(np.unique(items))
            for depth in reversed(DEPTHS):
                found = np.isin(top, scorer.suggest(query, depth + len(seen[-1])))
                least[found] = np.minimum(least[found], depth)
            best.append(top)
            suggested_at.append(least)
        return cls(
            rows,
            vectors[rows],
            np.array(practice, np.float32),
            np.array(probes, np.float32),
            seen,
            np.array(best),
            np.array(suggested_at),
        )
