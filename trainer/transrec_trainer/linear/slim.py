"""SLIM: each item as a sparse, non-negative regression on the others (Ning and Karypis, 2011)."""

from collections import Counter
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, eye_array

from transrec.core.arrays import Rows
from transrec.core.errors import TrainingFailed
from transrec.core.ids import UNKNOWN
from transrec.core.interactions import Interactions
from transrec.core.interest import DAY, Interest
from transrec.serving.model import Model
from transrec.serving.scorers.base import Scorer
from transrec.serving.scorers.item_to_item import ItemToItemScorer
from transrec.serving.scorers.local_models import ContextScorer
from transrec_trainer.algorithm import Range, Training
from transrec_trainer.linear.cells import last_values
from transrec_trainer.linear.kernels import Report, silent
from transrec_trainer.linear.local_models import local_weights
from transrec_trainer.linear.search import Choice, Searching, chosen
from transrec_trainer.linear.solver import TOLERANCE, solve

HALF_LIVES = (100, 10, 1, 0.01, 0.001)
"""In days, from a season down to a minute and a half."""
MAX_CONTEXTS = 16


def slim_weights(
    matrix: csr_array,
    l1: float,
    l2: float,
    *,
    neighbours: int | None = None,
    start: csr_array | None = None,
    tolerance: float = TOLERANCE,
    report: Report = silent,
) -> csr_array:
    """The S ≥ 0 with a zero diagonal that minimises |R − RS|² / 2 + l1 |S|₁ + l2 |S|² / 2.

    R is users by items and not negative. S[j, i] is the weight from owned item j to candidate i.
    """
    itself = eye_array(matrix.shape[1], format="csr")
    return solve(matrix, matrix, itself, l1, l2, neighbours=neighbours, start=start, tolerance=tolerance, report=report)


def usual_l2(matrix: csr_array) -> float:
    """A first guess at the ridge penalty, from how many users an item has."""
    counts = np.bincount(matrix.indices)
    return float(15 * np.sqrt(counts.sum() / max(1, np.count_nonzero(counts)))) or 1.0


class Regression(Searching):
    """The settings that SLIM and its extensions share."""

    l1: Annotated[float, Field(ge=0, le=1e9), Range(0.01, 20, log=True)] = 0.1
    """The penalty on the sum of the weights. Items with no more common users than this get no weight."""
    l2: Annotated[float | None, Field(gt=0, le=1e9), Range(1, 5000, log=True)] = None
    """The penalty on half the sum of the squared weights."""
    neighbours: Annotated[int, Field(ge=0, le=5000), Range(20, 500, log=True)] = 200
    """How many of an item's nearest neighbours may predict it. 0 allows all, which is exact and slower."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        return {"l2": Choice.around(usual_l2(log.matrix))}


class SLIM(Regression):
    """The slides name time decay and contexts without a method, so both recipes are this project's own."""

    name: ClassVar[str] = "slim"

    half_life_days: Annotated[float | None, Field(ge=0, le=1e6), Range(0.001, 1000, log=True)] = None
    """An item of the history counts half for each such span before the user's last event. 0 turns decay off."""
    training_half_life_days: Annotated[float, Field(ge=0, le=1e6)] = 0
    """In training, an event counts half for each such span before the newest event. 0 turns decay off."""
    context: Annotated[str, Field(max_length=256)] = ""
    """A context key, such as `device`. Its commonest values each get a model beside the global one."""
    global_share: Annotated[float | None, Field(ge=0, le=1)] = None
    """With `context`: how much of a score comes from the global model."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        mixing = {"global_share": Choice(0.5, [[0.3, 0.1], [0.7, 0.9]])} if self.context else {}
        decay = Choice(0, [[days] for days in HALF_LIVES] if log.timed else (), refit=False)
        return super().choices(log) | mixing | {"half_life_days": decay}

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        earlier = start.weights if isinstance(start, ItemToItemScorer | ContextScorer) else None
        l2, neighbours, half_life = chosen(self.l2), self.neighbours or None, self.half_life_days or 0
        if not self.context:
            weights = slim_weights(self.rows(log), self.l1, l2, neighbours=neighbours, start=earlier, report=report)
            return ItemToItemScorer(weights, half_life)
        values, share = _commonest_values(log, self.context), chosen(self.global_share)
        # A user has a row for each of those values, and a last one for their other events.
        of_set = [values.index(v) if (v := c.get(self.context)) in values else len(values) for c in log.context_sets]
        rows, owners = np.unique(np.take(of_set, log.contexts) * log.n_users + log.users, return_inverse=True)
        local = rows // log.n_users
        weights = local_weights(
            self._decayed(log, owners, len(rows)),
            np.minimum(local, len(values) - 1),
            np.where(local < len(values), share, 1.0),
            [(self.l1, l2)] * (1 + len(values)),
            neighbours=neighbours,
            start=earlier,
            report=report,
        )
        return ContextScorer(weights, self.context, values, share, half_life)

    def rows(self, log: Interactions) -> csr_array:
        """The matrix that the weights are to rebuild."""
        return self._decayed(log, log.users, log.n_users) if self.training_half_life_days else log.matrix

    def can_start_from(self, parent: Model) -> bool:
        # A run with a parent holds out only the events since, which are too few to choose settings by.
        settled = self.l2 is not None and self.half_life_days is not None
        return settled and not self.context and isinstance(parent.scorer, ItemToItemScorer)

    def start_from(self, log: Interactions, training: Training) -> Scorer | None:
        parent = training.parent
        if parent is None or self.context or not isinstance(parent.scorer, ItemToItemScorer):
            return None
        rows, old = log.item_ids.rows(parent.item_ids.ids), parent.scorer.weights.tocoo()
        owned, candidates = rows[old.row], rows[old.col]
        kept = (owned != UNKNOWN) & (candidates != UNKNOWN)
        return ItemToItemScorer(csr_array((old.data[kept], (owned[kept], candidates[kept])), (log.n_items,) * 2))

    def _decayed(self, log: Interactions, owners: Rows, n_owners: int) -> csr_array:
        """Owners by items: the weight of the newest event that showed interest."""
        weights = np.ones(len(log))
        if self.training_half_life_days and log.timed:
            ages = np.nanmax(log.times) - np.fmax(log.times, np.nanmin(log.times))
            weights = np.exp2(-ages / (DAY * self.training_half_life_days))
        return last_values(owners, log.items, weights, log.interest != Interest.NONE, (n_owners, log.n_items))


def _commonest_values(log: Interactions, key: str) -> list[str]:
    events: Counter[str] = Counter()
    for context, count in zip(log.context_sets, np.bincount(log.contexts).tolist(), strict=False):
        if key in context and count:
            events[context[key]] += count
    if not events:
        raise TrainingFailed(
            f"context: no event to train on has the key {key!r}. Name a key that events are sent with."
        )
    return [value for value, _ in events.most_common(MAX_CONTEXTS)]
