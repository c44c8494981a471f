"""A/B tests: what is compared, and who sees which arm."""

from bisect import bisect_right
from datetime import datetime
from functools import cached_property
from hashlib import blake2b
from itertools import accumulate
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints, model_validator

from transrec.core.attributes import Name
from transrec.core.recipe import AlgorithmName
from transrec.core.reports import ModelId

MAX_ARMS = 6

Label = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class Arm(BaseModel):
    """Give one of `model`, `algorithm` and `control`. With none, the arm gets whichever model is live."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    name: Label
    weight: int = Field(1, ge=1, le=1000, strict=True)
    """Its share of the users, relative to the other arms."""
    model: ModelId | None = None
    """A fixed model."""
    algorithm: AlgorithmName | None = None
    """That algorithm's newest model."""
    control: StrictBool = False
    """The caller shows these users a list of its own."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.model is not None) + (self.algorithm is not None) + self.control > 1:
            raise ValueError("give only one of model, algorithm and control")
        return self


class Design(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    name: Label
    """It also seeds the split, so each experiment divides the users afresh."""
    arms: list[Arm] = Field(min_length=2, max_length=MAX_ARMS)
    """The first is the one that the others are compared with."""
    event_type: Name = "purchase"
    """The type of event that counts as success."""
    window_hours: float = Field(24, gt=0, le=90 * 24, strict=True)
    """For how long after a list an event on one of its items is credited to it."""

    @model_validator(mode="after")
    def _distinct_arms(self) -> Self:
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise ValueError("arms: each needs a name of its own")
        return self


class Experiment(Design, frozen=True):
    id: int
    started_at: datetime
    stopped_at: datetime | None
    model_ids: list[ModelId | None]
    """The model that each arm is tied to now. Null for a control, and for an arm that follows the live model."""
    watermark: int = Field(exclude=True)

    @cached_property
    def _bounds(self) -> list[int]:
        return list(accumulate(arm.weight for arm in self.arms))

    def arm_of(self, user_id: str) -> int:
        """The same on every replica and in every release."""
        digest = blake2b(f"{self.name}\n{user_id}".encode(), digest_size=8).digest()
        return bisect_right(self._bounds, int.from_bytes(digest) % self._bounds[-1])


class Impression(NamedTuple):
    """A list that was shown."""

    recommendation_id: str
    experiment_id: int
    arm: int
    user_id: str
    time: int  # microseconds since 1970
    item_ids: list[str]


class Totals(NamedTuple):
    """Sums over the users of one arm."""

    users: int = 0
    lists: int = 0
    converted: int = 0  # users with at least one event that counts
    events: int = 0
    value: float = 0.0
    value_squared: float = 0.0  # of each user's value
