"""What a TransRec model's memory has learned, as it is stored with the model and served."""

from pydantic import BaseModel


class _Finding(BaseModel, frozen=True, use_attribute_docstrings=True):
    pass


class AttentionGroup(_Finding, frozen=True):
    label: str
    """The rating, or the time of the group's first event."""
    events: int
    attention: list[float]
    """The mean weight on each memory slot."""


class AttentionMap(_Finding, frozen=True):
    """Mean attention for each group of events, lowest rating or earliest time first."""

    by: str
    overall: list[float]
    """The mean weight on each slot over all groups."""
    groups: list[AttentionGroup]
    """Empty where the events have no ratings, or no times."""


class AttributeMatch(_Finding, frozen=True):
    """How often two events with the nearest relation vectors share an attribute, or both of two."""

    user_attribute: str | None
    item_attribute: str | None
    match: float
    chance: float
    """The same share for two events drawn at random."""

    @property
    def label(self) -> str:
        named = (("user", self.user_attribute), ("item", self.item_attribute))
        return " and ".join(f"{side} {name}" for side, name in named if name is not None)


class Relations(_Finding, frozen=True):
    events: int
    matches: list[AttributeMatch]
    """Empty where users and items have no attributes."""


class TypicalItem(_Finding, frozen=True):
    item_id: str
    lift: float
    """The slot's mean attention on this item's events, over its mean on all events."""


class TypicalAttribute(_Finding, frozen=True):
    of: str
    """`user` or `item`."""
    name: str
    value: str
    lift: float


class Slot(_Finding, frozen=True):
    attention: float
    """The slot's mean share of the attention."""
    items: list[TypicalItem]
    attributes: list[TypicalAttribute]


class Analysis(_Finding, frozen=True):
    by_rating: AttentionMap
    by_time: AttentionMap
    relations: Relations
    slots: list[Slot]
