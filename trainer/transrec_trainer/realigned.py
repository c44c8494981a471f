"""An earlier model's scorer, made to speak in the rows of today's log."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.ids import UNKNOWN
from transrec.core.interactions import Interactions
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec.serving.model import Model
from transrec.serving.scorers.base import Scorer


class Realigned(Scorer[Any]):
    """Items that are newer than the model rank last."""

    def __init__(self, model: Model, log: Interactions) -> None:
        self._scorer = model.scorer
        self._items = model.item_ids.rows(log.item_ids.ids)
        self._users = model.user_ids.rows(log.user_ids.ids)
        self._trends = lru_cache(1)(self._realign_trends)

    @property
    def n_items(self) -> int:
        return len(self._items)

    def encode(self, profile: Profile) -> Any:
        history = replace(profile.history, items=self._items[profile.history.items])
        known = history[history.items != UNKNOWN]
        trends, row = self._trends(profile.trends), int(self._users[profile.row])
        return self._scorer.encode(replace(profile, history=known, trends=trends, row=row))

    def score(self, query: Any, rows: Rows) -> Floats:
        theirs = self._items[rows]
        scores = np.full(len(rows), np.finfo(np.float32).min, np.float32)
        scores[theirs != UNKNOWN] = self._scorer.score(query, theirs[theirs != UNKNOWN])
        return scores

    def _realign_trends(self, trends: Trends) -> Trends:
        counts, known = Trends.empty(self._scorer.n_items).counts, self._items != UNKNOWN
        counts[self._items[known]] = trends.counts[known]
        return Trends(counts, trends.clock)
