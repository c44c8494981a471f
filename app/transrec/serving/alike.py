"""Alternatives to an item: those that people treat as they treat it, and those that are described like it."""

from collections.abc import Callable

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.history import History
from transrec.core.ids import UNKNOWN
from transrec.core.profile import Profile
from transrec.serving.selection import Scope, best
from transrec.serving.tastes import Personal, Taste
from transrec.serving.view import View

_TIE_BREAK = np.float32(1e-6)
_TINY = np.float32(1e-12)


class Alike(Taste):
    """The mean of two likenesses, each at most 1: in the model, and by attributes. Either may be missing."""

    log_odds = False

    def __init__(self, view: View, row: int) -> None:
        self._view = view
        self._described = view.likeness.cosines(row)
        self._probe: Floats | None = None
        self._learned = self._likeness_in_model(np.array([row], np.int32))
        self._sources = (self._described is not None) + (self._learned is not None)
        self.personal = self._sources > 0

    def scores(self, rows: Rows) -> Floats:
        scores = _TIE_BREAK * self._view.trends.levels[:, 0].take(rows)
        if self._described is not None:
            scores += self._described.take(rows, mode="clip") / self._sources
        if self._learned is not None:
            if len(cold := self._view.cold.among(rows)):
                loan = self._view.cold.loan(rows, cold)
                learned = self._learned(loan.trained)
                learned[cold] = np.vecdot(learned.take(loan.lenders), loan.weights)
            else:
                learned = self._learned(rows)
            scores += learned[: len(rows)] / self._sources
        return scores

    def candidates(self, scope: Scope, banned: Rows, count: int) -> Rows | None:
        prefilter = self._view.prefilter
        if prefilter is None or self._probe is None or not prefilter.pays(scope, depth := 20 * count + 100):
            return None
        # Nearness in L2 follows the cosine among vectors of one length, so look among the short and the long.
        found = [prefilter.nearest(self._probe * reach, scope, banned, depth // 2) for reach in (1, 4)]
        if self._described is not None:
            rows = np.flatnonzero(self._described[:-1] * scope.mask[: len(self._described) - 1]).astype(np.int32)
            found.append(best(rows, self._described[rows], depth + len(banned))[0])
        some = [rows for rows in found if rows is not None]
        return np.concatenate(some, dtype=np.int32) if len(some) == len(found) else None

    def related(self, best: Rows) -> Rows:
        return self._view.cold.followers(best)

    def _likeness_in_model(self, row: Rows) -> Callable[[Rows], Floats] | None:
        view, scorer = self._view, self._view.model.scorer
        stand_in = view.cold.stand_ins(row)
        if stand_in[0] == UNKNOWN or not view.learned:
            return None
        if (space := view.space) is None:
            taste = Personal(view, scorer, Profile(History.of(stand_in), view.trends))
            affinities = taste.affinities(np.arange(scorer.n_items, dtype=np.int32))
            affinities -= affinities.mean() if scorer.log_odds else 0
            affinities[stand_in] = 0
            affinities /= max(affinities.max(), _TINY)
            affinities[stand_in] = 1
            return affinities.clip(-1).take
        vector = space.vectors[stand_in[0]]
        if stand_in != row:
            loan = view.cold.loan(row, view.cold.among(row))
            vector = loan.weights[0] @ space.vectors[loan.rows[loan.lenders[0]]]
        direction = vector / max(np.sqrt(vector @ vector), _TINY)
        self._probe = direction * space.typical_norm
        return lambda rows: np.vecdot(space.vectors.take(rows, axis=0), direction) / space.norms.take(rows)
