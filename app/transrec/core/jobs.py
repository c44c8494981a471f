"""A training run, from the request for it to its end."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, StrictBool, model_validator

from transrec.core.recipe import Recipe
from transrec.core.reports import ModelId

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Trigger = Literal["api", "command", "no_model", "new_events", "schedule"]


class JobRequest(Recipe, frozen=True):
    force: StrictBool = False
    """Make the model live whatever the gate finds."""
    standby: StrictBool = False
    """Keep the model without making it live, to promote by hand or to use in an experiment."""
    from_scratch: StrictBool = False
    """Do not start from the live model's weights."""

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if self.force and self.standby:
            raise ValueError("force makes the model live and standby keeps it back. Choose one")
        return self

    @property
    def recipe(self) -> Recipe:
        return Recipe(algorithm=self.algorithm, settings=self.settings)


class Job(BaseModel, frozen=True, use_attribute_docstrings=True):
    id: int
    status: State
    """A job has `succeeded` once its model is stored, whether or not the gate let it go live."""
    request: JobRequest
    trigger: Trigger
    attempts: int
    stage: str | None
    progress: float
    """From 0 to 1 within the stage."""
    error: str | None
    """Why it failed, or why its last attempt did."""
    model_id: ModelId | None
    created_at: datetime
    started_at: datetime | None
    heartbeat_at: datetime | None
    finished_at: datetime | None
    watermark: int
    """The sequence number of the last event when it was queued."""
    lease: str | None = Field(exclude=True)
    """Proves that an attempt still holds the job, and names the folder that it writes."""

    @property
    def automatic(self) -> bool:
        return self.trigger not in ("api", "command")
