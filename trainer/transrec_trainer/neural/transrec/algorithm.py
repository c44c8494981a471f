"""TransRec (Tay et al., 2017), with p computed from the history and a sampled softmax in place of the hinge."""

import math
import time
from dataclasses import fields
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field

from transrec.core.interactions import Interactions
from transrec.serving.model import Model
from transrec.serving.scorers.sequence_translation import SequenceTranslationScorer
from transrec_trainer.algorithm import Range, Rehearsal, SelfTuning, Training
from transrec_trainer.budget import minutes_of
from transrec_trainer.evaluation.holdout import Holdout
from transrec_trainer.neural.transrec import weights
from transrec_trainer.neural.transrec.fitting import Fitting, Start
from transrec_trainer.neural.transrec.plan import Plan
from transrec_trainer.neural.transrec.traits import traits_of

REHEARSAL_SHARE = 0.4
"""Of the epochs and the time. The rest goes on from there with the held-out events."""


class TransRec(SelfTuning):
    """A setting that is left out comes from the shape of the log, and from whether there is a GPU."""

    name: ClassVar[str] = "transrec"

    width: Annotated[int | None, Field(ge=2, le=1024), Range(32, 256, log=True)] = None
    """The length of p, r and q."""
    sums: Annotated[int | None, Field(ge=1, le=16)] = None
    """How many fading sums of the history make up the state."""
    hidden: Annotated[int | None, Field(ge=1, le=4096)] = None
    """The hidden units between the state and p."""
    slots: Annotated[int | None, Field(ge=1, le=64)] = None
    """The slots of the memory that r is read from."""
    negatives: Annotated[int | None, Field(ge=1, le=8192)] = None
    """The items drawn for each row of 256 examples, beside the row's own targets."""
    dropout: Annotated[float | None, Field(ge=0, le=0.9), Range(0, 0.6)] = None
    """On the history's vectors. The state and the hidden units get 0.1 less."""
    weight_decay: Annotated[float | None, Field(ge=0, le=5), Range(0.01, 2, log=True)] = None
    learning_rate: Annotated[float | None, Field(gt=0, le=0.1), Range(0.001, 0.02, log=True)] = None
    """At its peak."""
    rows: Annotated[int | None, Field(ge=1, le=1024)] = None
    """The rows of 256 examples in a step, over all devices."""
    epochs: Annotated[float | None, Field(gt=0, le=10_000), Range(5, 60, log=True)] = None
    memory_share: Annotated[float | None, Field(gt=0, le=1)] = None
    """The last share of the steps, in which r is part of the score."""
    compile: bool | None = None
    """On a GPU, whether to fuse the step with torch.compile."""
    minutes: Annotated[float | None, Field(gt=0)] = None
    """A time budget, kept by fewer epochs and then by sampling users. A run that it cuts short is not repeatable."""

    def can_start_from(self, parent: Model) -> bool:
        scorer = translation_of(parent)
        if scorer is None:
            return False
        shape = weights.shape_of(scorer)
        return all(getattr(self, name) in (None, getattr(shape, name)) for name in ("width", "sums", "hidden", "slots"))

    def rehearse(self, holdout: Holdout, training: Training) -> Rehearsal:
        return self.rehearse_until(holdout, training, self.deadline())

    def deadline(self) -> float:
        return time.monotonic() + 60 * self.minutes if self.minutes else math.inf

    def rehearse_until(self, holdout: Holdout, training: Training, deadline: float) -> Rehearsal:
        log, start = holdout.log, _start(holdout, training)
        chosen = self.model_dump(include={field.name for field in fields(Plan)}, exclude_none=True)
        novelty = _novelty(log, training.parent) if start and training.parent else 1
        plan = Plan.of(log, training.device, novelty, minutes_of(self), **chosen)
        if plan.compile:
            torch.compiler.reset()  # it gives up after eight shapes, which a search for settings soon has

        traits = traits_of(log, self.seed)
        now, report = time.monotonic(), training.progress.report
        trial = Fitting(holdout.train, plan, training.device, self.seed, start, traits).run(
            REHEARSAL_SHARE, now + REHEARSAL_SHARE * (deadline - now), partial(report, "TransRec, rehearsal")
        )

        def finish() -> SequenceTranslationScorer:
            fitting = Fitting(log, plan, training.device, self.seed + 1, (trial, log.item_ids), traits)
            return fitting.run(1 - REHEARSAL_SHARE, deadline, partial(report, "TransRec, all events"))

        return Rehearsal(trial, finish)


def translation_of(model: Model) -> SequenceTranslationScorer | None:
    scorer = model.scorer.components().get("translation", model.scorer)
    return scorer if isinstance(scorer, SequenceTranslationScorer) else None


def _start(holdout: Holdout, training: Training) -> Start | None:
    """The parent's weights, unless the log has gained or lost its order since."""
    parent = training.parent
    scorer = parent and translation_of(parent)
    return (
        (scorer, parent.item_ids)
        if parent and scorer and weights.shape_of(scorer).ordered == holdout.log.timed
        else None
    )


def _novelty(log: Interactions, parent: Model) -> float:
    """The share of the events since the parent whose item it has not learned."""
    rows = parent.item_ids.rows(log.item_ids.ids)[log.items[log.arrivals > parent.watermark]]
    return 1 - np.isin(rows, np.flatnonzero(~parent.trends.unheard_of)).sum().item() / max(1, len(rows))
