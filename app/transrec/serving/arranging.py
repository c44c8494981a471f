"""Lists chosen as a whole, one item at a time, from a pool of good ones in order of score.

Each item's score is what it was worth when it was picked. That only ever falls, so these lists are best first too.
"""

from collections.abc import Sequence

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.errors import InvalidInput
from transrec.serving.alike import Alike
from transrec.serving.filters import Mismatch, named_column
from transrec.serving.view import View

_SATISFIED_BY_BEST = 0.9
_RANKS_TO_HALVE = 3


class Diversity:
    """Maximal marginal relevance: an item's worth falls with its likeness to the nearest one picked."""

    def __init__(self, view: View, pool: Rows, weight: float) -> None:
        self._view, self._pool, self._weight = view, pool, weight
        self._nearest = np.zeros(len(pool))

    def adjust(self, worth: Floats, top: float, spread: float) -> Floats:
        return (1 - self._weight) * worth + self._weight * (top - spread * self._nearest)

    def note(self, place: int) -> None:
        if self._weight:
            np.maximum(self._nearest, Alike(self._view, self._pool[place]).scores(self._pool), out=self._nearest)


def diversify(view: View, pool: Rows, scores: Floats, n: int, weight: float) -> tuple[Rows, Floats]:
    diversity, taken = Diversity(view, pool, weight), np.zeros(len(pool))
    picks = []
    for _ in range(min(n, len(pool))):
        worth = diversity.adjust(scores, scores[0], scores[0] - scores[-1] or 1) + taken
        place = int(worth.argmax())
        picks.append((place, worth[place]))
        taken[place] = -np.inf
        diversity.note(place)
    return _listed(pool, picks)


def assort(
    view: View, pool: Rows, wishes: Sequence[Floats], n: int, weight: float, one_per: str | None, given: Rows
) -> tuple[Rows, Floats]:
    """Cover several wishes, each a score for every item of the pool. One that is met counts less from then on.

    An item's worth is below 1. It loses 1 if a given item has its value of `one_per`, and 2 for each pick that has.
    """
    ranks = np.array([(-scores).argsort(kind="stable").argsort() for scores in wishes], np.float32)
    meets, unmet = _SATISFIED_BY_BEST / (1 + ranks / _RANKS_TO_HALVE), np.full(len(wishes), 1 / len(wishes), np.float32)
    kinds, given_kinds = _kinds(view, one_per, pool), _kinds(view, one_per, given)
    diversity, losses = Diversity(view, pool, weight), np.isin(kinds, given_kinds[given_kinds >= 0]).astype(float)
    picks = []
    for _ in range(min(n, len(pool))):
        worth = diversity.adjust(unmet @ meets, _SATISFIED_BY_BEST, _SATISFIED_BY_BEST) - losses
        place = int(worth.argmax())
        picks.append((place, worth[place]))
        unmet *= 1 - meets[:, place]
        losses[kinds == kinds[place]] += 2 if one_per else 0
        losses[place] = np.inf
        diversity.note(place)
    return _listed(pool, picks)


def best_of_each_kind(view: View, attribute: str, rows: Rows, scores: Floats, count: int) -> Rows:
    """The best item with each value of the attribute, for the `count` values with the best."""
    rows = rows[np.argsort(-scores, kind="stable")]
    return rows[np.sort(np.unique(_kinds(view, attribute, rows), return_index=True)[1])[:count]]


def _kinds(view: View, attribute: str | None, rows: Rows) -> Rows:
    if attribute is None:
        return np.full(len(rows), -1)
    try:
        column = named_column(view.catalogue.attributes, attribute)
    except Mismatch as error:
        raise InvalidInput(f"one_per: {error}") from None
    return column.groups[column.codes[rows]]


def _listed(pool: Rows, picks: list[tuple[int, float]]) -> tuple[Rows, Floats]:
    return pool[[place for place, _ in picks]], np.array([worth for _, worth in picks], np.float32)
