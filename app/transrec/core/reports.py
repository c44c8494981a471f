"""What is known of a trained model, apart from its weights."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, PlainSerializer

from transrec.core.metrics import Interval, Quality
from transrec.core.recipe import Recipe

ModelId = Annotated[int, Field(ge=1, lt=2**31), PlainSerializer(str, return_type=str, when_used="json")]
"""Text in JSON, as in a list's `model`."""


class QualityReport(Quality, frozen=True):
    """A model's figures on events that it had not trained on."""

    k: int
    protocol: Literal["time", "leave-one-out"]
    """`time` replays the newest events. `leave-one-out` hides one item a user, in a log without times."""
    ndcg_interval: Interval
    baseline: Quality
    """The `popular` algorithm on the same requests."""
    parts: dict[str, Quality]
    """Each part of a blend by itself."""


class CurvePoint(BaseModel, frozen=True):
    stage: str
    seconds: float
    figures: dict[str, float]


class RunReport(BaseModel, frozen=True, use_attribute_docstrings=True):
    algorithm: str
    recipe: Recipe
    """What was asked for. Retraining asks for it again."""
    settings: dict[str, JsonValue]
    """Every setting of the algorithm, defaults included."""
    quality: QualityReport
    events: int
    users: int
    items: int
    watermark: int
    """The sequence number of the last event that it trained on."""
    held_after: int
    """Only events after this sequence number were held out for `quality`."""
    parent_id: ModelId | None = None
    """The model that it started from, where it was not trained from scratch."""
    warm_starts: int = 0
    """How many runs lie between it and the last one from scratch."""
    scratch_events: int
    """How many events that run from scratch had."""
    started_at: datetime
    seconds: float
    device: str
    curve: list[CurvePoint] = []


Standing = Literal["live", "replaced", "standby", "rejected", "rolled_back"]


class Verdict(BaseModel, frozen=True, use_attribute_docstrings=True):
    status: Standing
    """`rejected` by the gate, or on `standby` until it is promoted by hand. A rollback returns to a `replaced` one."""
    reason: str
    """What the gate found."""


class ModelRecord(Verdict, RunReport, frozen=True):
    id: ModelId
    created_at: datetime
    folder: str
    """Its files, under TRANSREC_MODELS_URL."""
