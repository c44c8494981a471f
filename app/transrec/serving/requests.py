"""What a caller may ask of a list, and the form of the answer."""

import time
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, NotRequired, Self

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from transrec.core.attributes import Attributes, CheckedContext, Name
from transrec.core.errors import InvalidInput
from transrec.core.ids import Id

MAX_N = 1_000
MAX_HISTORY = 1_000
MAX_GROUP = 100
MAX_NAMED_ITEMS = 10_000
MAX_BOOSTS = 10
MAX_FILTER_LENGTH = 4_000
MAX_CURSOR_LENGTH = 5_500


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_pairs(value: object) -> object:
    """A query spells the context as repeated `key:value`."""
    if not isinstance(value, list):
        return value
    if not all(isinstance(pair, str) and ":" in pair for pair in value):
        raise ValueError("each entry must be a key and a value, such as device:phone")
    pairs = dict(pair.split(":", 1) for pair in value)
    if len(pairs) < len(value):
        raise ValueError("a key is given more than once")
    return pairs


def _with_zone(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Expression = Annotated[str, Field(max_length=MAX_FILTER_LENGTH)]


class Circumstances(BaseModel):
    """What changes an item's score."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    boost: Annotated[list[Expression], Field(max_length=MAX_BOOSTS), BeforeValidator(_as_list)] = []
    """A factor and a filter, such as `2:on_sale`: those items count as twice as likely."""
    context: Annotated[CheckedContext, BeforeValidator(_as_pairs)] = {}
    """The circumstances, as sent with events."""
    at: Annotated[datetime, AfterValidator(_with_zone)] | None = None
    """The time of the request, now by default. It says how long the user has been away, and hides no event."""

    def time(self) -> float:
        return self.at.timestamp() if self.at else time.time()


class ExplainOptions(Circumstances):
    item_id: Id
    user_id: Id | None = None
    history: list[Id] = Field([], max_length=MAX_HISTORY)
    """The items of a session or a cart, oldest first."""
    vectors: bool = False
    """Give p, r and q too."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.user_id is None and not self.history:
            raise InvalidInput("user_id: give it, `history` or both.")
        return self


class ListOptions(Circumstances):
    n: int = Field(10, ge=1, le=MAX_N)
    """The length of the list."""
    exclude: list[Id] = Field([], max_length=MAX_NAMED_ITEMS)
    """Items to leave out."""
    filter: Expression | None = None
    """An expression over item attributes, such as `year >= 1990 and "Comedy" in genres`."""
    diversity: float = Field(0, ge=0, le=1)
    """How far to prefer items unlike those already in the list."""
    include_seen: bool = False
    """Allow items that the user has seen, but never disliked ones."""
    include_attributes: bool = False
    """Give each item's attributes."""
    cursor: str | None = Field(None, max_length=MAX_CURSOR_LENGTH)
    """The `next_cursor` of the page before, with that page's other options."""

    @cached_property
    def ranking_key(self) -> bytes:
        """The options that every page of one list must share."""
        shared = [self.filter or "", sorted(self.boost), self.context, self.diversity, self.include_seen]
        return orjson.dumps(shared, option=orjson.OPT_SORT_KEYS)

    @cached_property
    def page_key(self) -> bytes:
        """The options that decide a first page, or the time that its cursor pins."""
        at = self.at and self.at.timestamp()
        return self.ranking_key + orjson.dumps([self.n, self.exclude, self.include_attributes, at])


class Subject(NamedTuple):
    """Whom or what a list is for."""

    kind: Literal["average", "least_misery", "alike", "together", "assortment"] = "average"
    users: tuple[str, ...] = ()
    items: tuple[str, ...] = ()  # a session, a cart, or the items to find others for
    candidates: tuple[str, ...] | None = None
    one_per: str | None = None

    @property
    def is_item(self) -> bool:
        return self.kind in ("alike", "together")


class SimilarOptions(ListOptions):
    kind: Literal["alike", "together"] = "alike"
    """Alternatives to the item, or what goes with it."""
    user_id: Id | None = None
    """Leave out what this user has seen."""

    def subject(self, item_id: str) -> Subject:
        return Subject(self.kind, (self.user_id,) if self.user_id else (), (item_id,))


Group = Annotated[list[Id], Field(min_length=1, max_length=MAX_GROUP)]


class RecommendationRequest(ListOptions):
    user_id: Id | None = None
    """Start from this user's stored history."""
    history: list[Id] | None = Field(None, max_length=MAX_HISTORY)
    """The items of a session or a cart, oldest first. Unknown ones are passed over."""
    group: Group | None = None
    """Users who share the list."""
    strategy: Literal["average", "least_misery"] = "average"
    """An item's score for a group: the mean of its members' scores, or the lowest."""
    candidates: list[Id] | None = Field(None, max_length=MAX_NAMED_ITEMS)
    """Rank only these items."""

    @model_validator(mode="after")
    def _names_one_subject(self) -> Self:
        if (self.group is None) == (self.user_id is None and self.history is None):
            raise ValueError("give `user_id`, `history` or both, or else `group`")
        return self

    @property
    def subject(self) -> Subject:
        users = self.group or ([] if self.user_id is None else [self.user_id])
        candidates = None if self.candidates is None else tuple(self.candidates)
        return Subject(self.strategy, tuple(dict.fromkeys(users)), tuple(self.history or ()), candidates)


class AssortmentRequest(ListOptions):
    group: Group | None = None
    """Users who should each find something in the set."""
    items: Group | None = None
    """Items that the set should complete."""
    one_per: Name | None = None
    """An attribute. No value of it comes twice while another is left."""

    @model_validator(mode="after")
    def _names_one_subject(self) -> Self:
        if (self.group is None) == (self.items is None):
            raise ValueError("give either `group` or `items`")
        return self

    @property
    def subject(self) -> Subject:
        users, items = (tuple(dict.fromkeys(ids or ())) for ids in (self.group, self.items))
        return Subject("assortment", users, items, one_per=self.one_per)


class ListedItem(TypedDict):
    item_id: str
    score: float
    attributes: NotRequired[Attributes]


class Enrolment(TypedDict):
    """The user's place in the running experiment. In the control arm, show a list of your own."""

    name: str
    arm: str
    control: bool


class Page(TypedDict):
    """A page of a list, best first."""

    recommendation_id: Annotated[str, Field(description="Send it with the events that this list leads to.")]
    model: Annotated[str | None, Field(description="Null while no model is live.")]
    source: Literal["personal", "popular"]
    items: list[ListedItem]
    next_cursor: Annotated[str | None, Field(description="Null at the end.")]
    experiment: NotRequired[Enrolment]
