"""An earlier model's scorer, made to rank today's catalogue for today's users."""

from dataclasses import replace
from typing import Any

import numpy as np

from transrec.core.arrays import Floats, Rows
from transrec.core.interactions import Interactions
from transrec.core.profile import Profile
from transrec.serving.model import Model
from transrec.serving.scorers.base import Scorer


class Realigned(Scorer[Any]):
    """An item keeps its row for good, and those newer than the model rank last. A user's row may have moved."""

    def __init__(self, model: Model, log: Interactions) -> None:
        self._scorer, self._n_items = model.scorer, log.n_items
        self._user_rows = model.user_ids.rows(log.user_ids.ids)

    @property
    def n_items(self) -> int:
        return self._n_items

    def encode(self, profile: Profile) -> Any:
        history = profile.history[profile.history.items < self._scorer.n_items]
        return self._scorer.encode(replace(profile, history=history, row=int(self._user_rows[profile.row])))

    def score(self, query: Any, rows: Rows) -> Floats:
        known = rows < self._scorer.n_items
        scores = np.full(len(rows), np.finfo(np.float32).min, np.float32)
        scores[known] = self._scorer.score(query, rows[known])
        return scores
