"""The event log as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from transrec.core.arrays import Floats, Mask, Rows
from transrec.core.attributes import Attributes, Context
from transrec.core.history import History
from transrec.core.ids import IdMap
from transrec.core.interest import Interest

_EVENT_COLUMNS = ("users", "items", "times", "interest", "ratings", "contexts", "arrivals")


@dataclass(frozen=True)
class Interactions:
    """One entry for each event, grouped by user, each user's oldest first.

    The id maps may hold users and items that have no event. A part of a log keeps the maps of the whole,
    so a row means the same in both.
    """

    user_ids: IdMap
    item_ids: IdMap
    users: Rows  # int32
    items: Rows  # int32
    times: Floats  # float64 seconds since 1970, NaN where unknown
    interest: Rows  # int8, an Interest
    ratings: Floats  # float32, NaN where unrated
    contexts: Rows  # int32, into context_sets
    arrivals: Rows  # int64, the store's sequence number of the event
    context_sets: Sequence[Context]  # the first is empty
    item_attributes: Sequence[Attributes]  # by row
    user_attributes: Sequence[Attributes]
    whole_is_timed: bool | None = None  # in a `part`

    @classmethod
    def of(
        cls,
        user_ids: IdMap,
        item_ids: IdMap,
        users: Rows,
        items: Rows,
        *,
        times: Floats | None = None,
        interest: Rows | None = None,
        ratings: Floats | None = None,
        contexts: Rows | None = None,
        arrivals: Rows | None = None,
        context_sets: Sequence[Context] = ({},),
        item_attributes: Sequence[Attributes] | None = None,
        user_attributes: Sequence[Attributes] | None = None,
    ) -> Self:
        """Build a log from events in any order. Those with the same time keep their order of arrival."""

        def column(values: Floats | None, default: float, dtype: type) -> Floats:
            return np.full(len(users), default, dtype) if values is None else np.asarray(values, dtype)

        log = cls(
            user_ids,
            item_ids,
            np.asarray(users, np.int32),
            np.asarray(items, np.int32),
            column(times, np.nan, np.float64),
            column(interest, Interest.STRONG, np.int8),
            column(ratings, np.nan, np.float32),
            column(contexts, 0, np.int32),
            np.arange(1, len(users) + 1) if arrivals is None else np.asarray(arrivals, np.int64),
            context_sets,
            item_attributes or [{}] * len(item_ids),
            user_attributes or [{}] * len(user_ids),
        )
        return log[np.lexsort((log.arrivals, np.nan_to_num(log.times, nan=-np.inf), log.users))]

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, events: Rows | Mask) -> Self:
        """Those events, which must stay grouped by user."""
        return replace(self, **{name: getattr(self, name)[events] for name in _EVENT_COLUMNS})

    def part(self, events: Mask) -> Self:
        """Those events, to stand in for this log in a fit. They count as timed if it does."""
        return replace(self[events], whole_is_timed=self.timed)

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @cached_property
    def starts(self) -> Rows:
        """User u's events are starts[u]:starts[u + 1]."""
        return np.searchsorted(self.users, np.arange(self.n_users + 1))

    @cached_property
    def timed(self) -> bool:
        """Whether most events have a time, so that the log has an order to learn from."""
        if self.whole_is_timed is not None:
            return self.whole_is_timed
        return bool(2 * np.isnan(self.times).sum() < len(self))

    def history(self, user: int, end: int | None = None) -> History:
        """The user's events, or those before position `end` of the log."""
        span = slice(self.starts[user], self.starts[user + 1] if end is None else end)
        return History(self.items[span], self.times[span], self.interest[span], self.ratings[span])

    @cached_property
    def matrix(self) -> csr_array:
        """Users by items, float32: 1 where the user showed any interest in the item."""
        liked = self.interest != Interest.NONE
        ones = np.ones(liked.sum(), np.float32)
        return csr_array((ones, (self.users[liked], self.items[liked])), (self.n_users, self.n_items)).sign()
