"""An event: one thing that a user did with an item."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from transrec.core.attributes import CheckedContext, Name
from transrec.core.ids import Id

MAX_BATCH = 10_000
MAX_AMOUNT = 1e15
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
MAX_AHEAD = timedelta(days=1)
"""Room for a local time sent without its zone. A later event would freeze trends and stay a user's last for ever."""


def _plausible(timestamp: datetime) -> datetime:
    if timestamp.tzinfo is None:
        timestamp = timestamp.replace(tzinfo=UTC)
    if timestamp > datetime.now(UTC) + MAX_AHEAD:
        raise ValueError("it is more than a day in the future. Check the sender's clock")
    if timestamp < EARLIEST:
        raise ValueError(f"it is before {EARLIEST.year}")
    return timestamp


Amount = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-MAX_AMOUNT, le=MAX_AMOUNT)]


class Event(BaseModel):
    """The same `event_id`, or without one the same user, item, type and timestamp, is one event."""

    model_config = ConfigDict(extra="forbid")

    user_id: Id
    item_id: Id
    timestamp: Annotated[datetime, AfterValidator(_plausible)] | None = Field(
        None, description="ISO 8601; UTC where it has no zone. A posted event without one happens now."
    )
    type: Name | None = Field(None, description="Such as view, cart, purchase or dislike.")
    rating: Amount | None = None
    value: Amount | None = Field(None, description="Money.")
    context: CheckedContext | None = Field(None, description="Circumstances, such as the device.")
    event_id: Id | None = None
    recommendation_id: Id | None = Field(None, description="The list that led to the event.")


class EventPage(BaseModel):
    events: list[Event]
    next_cursor: str | None


class Added(BaseModel):
    added: int
    duplicates: int
    skipped: int = Field(0, description="Older than the retention period or their user's erasure. Left out when 0.")
