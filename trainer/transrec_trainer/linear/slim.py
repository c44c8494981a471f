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
from transrec_trainer.linear.regression import SparseRegression, damper
from transrec_trainer.linear.search import Choice, chosen
from transrec_trainer.linear.solver import TOLERANCE, solve

HALF_LIVES = (100, 10, 1, 0.01, 0.001)
"""In days, from a season down to a minute and a half."""
MAX_CONTEXTS = 16
ROUGH_TOLERANCE = 1e-5
"""With pre-selected neighbours. Going on from here moves the scores less than the pre-selection did."""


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


class ItemRegression(SparseRegression):
    """One square matrix of weights, with time decay and warm starts.

    The slides name time decay without a method, so the recipe is this project's own.
    """

    half_life_days: Annotated[float | None, Field(ge=0, le=1e6), Range(0.001, 1000, log=True)] = None
    """An item of the history counts half for each such span before the user's last event. 0 turns decay off."""
    training_half_life_days: Annotated[float, Field(ge=0, le=1e6)] = 0
    """In training, an event counts half for each such span before the newest event. 0 turns decay off."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        decay = Choice(0, [[days] for days in HALF_LIVES] if log.timed else (), refit=False)
        return super().choices(log) | {"half_life_days": decay}

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        earlier = start.weights if isinstance(start, ItemToItemScorer) else None
        l2, neighbours = chosen(self.l2), self.neighbours or None
        tolerance = ROUGH_TOLERANCE if neighbours else TOLERANCE
        weights = slim_weights(
            self.rows(log),
            chosen(self.l1),
            l2,
            neighbours=neighbours,
            start=earlier,
            tolerance=tolerance,
            report=report,
        )
        return ItemToItemScorer(weights, chosen(self.half_life_days))

    def rows(self, log: Interactions) -> csr_array:
        """The matrix that the weights are to rebuild."""
        decays = self.training_half_life_days
        return self._damped(self._decayed(log, log.users, log.n_users) if decays else log.matrix)

    def can_start_from(self, parent: Model) -> bool:
        return parent.algorithm == self.name and isinstance(parent.scorer, ItemToItemScorer)

    def start_from(self, log: Interactions, training: Training) -> Scorer | None:
        parent = training.parent
        if parent is None or not isinstance(parent.scorer, ItemToItemScorer):
            return None
        rows, old = log.item_ids.rows(parent.item_ids.ids), parent.scorer.weights.tocoo()
        owned, candidates = rows[old.row], rows[old.col]
        kept = (owned != UNKNOWN) & (candidates != UNKNOWN)
        return ItemToItemScorer(csr_array((old.data[kept], (owned[kept], candidates[kept])), (log.n_items,) * 2))

    def _damped(self, matrix: csr_array) -> csr_array:
        return damper(matrix, chosen(self.damping)) @ matrix

    def _decayed(self, log: Interactions, owners: Rows, n_owners: int) -> csr_array:
        """Owners by items: the weight of the newest event that showed interest."""
        weights = np.ones(len(log))
        if self.training_half_life_days and log.timed:
            ages = np.nanmax(log.times) - np.fmax(log.times, np.nanmin(log.times))
            weights = np.exp2(-ages / (DAY * self.training_half_life_days))
        return last_values(owners, log.items, weights, log.interest != Interest.NONE, (n_owners, log.n_items))


class SLIM(ItemRegression):
    """The slides name contexts without a method. Here they are GLSLIM's clusters, held fixed."""

    name: ClassVar[str] = "slim"

    context: Annotated[str, Field(max_length=256)] = ""
    """A context key, such as `device`. Its commonest values each get a model beside the global one."""
    global_share: Annotated[float | None, Field(ge=0, le=1)] = None
    """With `context`: how much of a score comes from the global model."""

    def choices(self, log: Interactions) -> dict[str, Choice]:
        mixing = {"global_share": Choice(0.5, [[0.3, 0.1], [0.7, 0.9]])} if self.context else {}
        return mixing | super().choices(log)

    def fit_as_set(self, log: Interactions, report: Report, start: Scorer | None) -> Scorer:
        if not self.context:
            return super().fit_as_set(log, report, start)
        values, share = _commonest_values(log, self.context), chosen(self.global_share)
        # A user has a row for each of those values, and a last one for their other events.
        sent = [context.get(self.context) for context in log.context_sets]
        of_set = np.array([values.index(value) if value in values else len(values) for value in sent])
        rows, owners = np.unique(of_set[log.contexts] * log.n_users + log.users, return_inverse=True)
        local = rows // log.n_users
        weights = local_weights(
            self._damped(self._decayed(log, owners, len(rows))),
            np.minimum(local, len(values) - 1),
            np.where(local < len(values), share, 1.0),
            [(chosen(self.l1), chosen(self.l2))] * (1 + len(values)),
            neighbours=self.neighbours or None,
            start=start.weights if isinstance(start, ContextScorer) and start.values == values else None,
            report=report,
        )
        return ContextScorer(weights, self.context, values, share, chosen(self.half_life_days))

    def can_start_from(self, parent: Model) -> bool:
        return not self.context and super().can_start_from(parent)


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
