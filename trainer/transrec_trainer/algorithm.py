"""An algorithm is its settings, with a way to fit them to a log."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from transrec.core.interactions import Interactions
from transrec.serving.model import Model
from transrec.serving.scorers.base import Scorer
from transrec_trainer.evaluation.holdout import Holdout, hold_out


class Progress:
    """Hears how a fit is going. This one stays silent; a subclass may raise to stop the fit."""

    def report(self, stage: str, done: float, **figures: float) -> None:
        """`done` runs from 0 to 1 within a stage. Figures, such as `loss`, make up the training curve."""


@dataclass(frozen=True)
class Training:
    """The circumstances of a fit, which are not settings of the algorithm."""

    device: str = "cpu"
    progress: Progress = field(default_factory=Progress)
    parent: Model | None = None  # a model to start from, where the algorithm can


@dataclass(frozen=True)
class Rehearsal:
    scorer: Scorer  # has read no event that the holdout tests on
    finish: Callable[[], Scorer]  # trains on the whole log


@dataclass(frozen=True)
class Range:
    """Marks a numeric setting for `transrec tune`: Annotated[float, Range(0.1, 20, log=True)]."""

    low: float
    high: float
    log: bool = False


class Algorithm(BaseModel, ABC):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    name: ClassVar[str]
    seed: int = Field(0, ge=0, lt=2**32)

    @abstractmethod
    def fit(self, log: Interactions, training: Training) -> Scorer: ...

    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal:
        """Fit without the held-out events, so that a run can measure before it trains on everything."""
        return Rehearsal(self.fit(holdout.train, training), lambda: self.fit(holdout.log, training))

    def can_start_from(self, parent: Model) -> bool:
        """Whether a fit would use that model as `Training.parent`."""
        return False


class SelfTuning(Algorithm):
    """Learns from its rehearsal: settings chosen on `Holdout.tuning`, or weights to train on from."""

    def fit(self, log: Interactions, training: Training) -> Scorer:
        return self.rehearse(hold_out(log, self.seed), training).finish()

    @abstractmethod
    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal: ...
