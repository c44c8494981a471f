"""Users as the store has them at the moment of a request. A history is read again only when its version has moved."""

import asyncio
from collections.abc import Sequence
from math import nan
from operator import itemgetter
from typing import Any

from cachetools import LRUCache

from transrec.core.arrays import Rows
from transrec.core.batching import Batcher
from transrec.core.history import History
from transrec.serving.selection import NO_ROWS
from transrec.store.histories import StoredUser
from transrec.store.store import Store

_BYTES_KEPT = 64 * 2**20
_BYTES_A_USER, _BYTES_AN_EVENT = 1_200, 30

_Kept = tuple[Any, ...]
"""A user as a flat tuple, which the garbage collector forgets. It would stop all requests to walk so many objects."""


class User:
    __slots__ = ("_seen", "history", "last_arrival", "stored")

    def __init__(self, stored: StoredUser, last_arrival: int | None = None) -> None:
        self.stored = stored
        self.history = stored.history
        if last_arrival is None:
            last_arrival = int(stored.arrivals[stored.arrivals.argmax()]) if len(stored.arrivals) else 0
        self.last_arrival = last_arrival
        self._seen = nan, NO_ROWS

    def history_until(self, arrival: int) -> History:
        return self.history if arrival >= self.last_arrival else self.history[self.stored.arrivals <= arrival]

    def seen(self, at: float) -> Rows:
        last = self._seen  # read once, as a request in another thread may replace it
        if last[0] != at:
            last = self._seen = at, self.history.seen(at)
        return last[1]


class Users:
    def __init__(self, store: Store) -> None:
        self._histories = store.histories
        self._embedded = store.database.embedded
        self._kept: LRUCache[str, _Kept] = LRUCache(_BYTES_KEPT, itemgetter(0))
        self.get = Batcher(self.read).get
        """One user or None, in a round trip that is shared with the other requests of the moment."""

    async def read(self, user_ids: Sequence[str]) -> dict[str, User]:
        """Those that exist."""
        users = {user_id: _restored(self._kept[user_id]) for user_id in user_ids if user_id in self._kept}
        versions = {user_id: user.stored.version for user_id, user in users.items()}
        if self._embedded:  # quicker than the hop to a thread, and a reader never waits for a writer
            changes = self._changes(user_ids, versions)
        else:
            changes = await asyncio.to_thread(self._changes, user_ids, versions)
        for user_id, stored in changes.items():
            if stored is not None:
                user = users[user_id] = User(stored)
                self._kept[user_id] = _flattened(user)
            elif users.pop(user_id, None):
                self._kept.pop(user_id, None)
        return users

    def _changes(self, user_ids: Sequence[str], known: dict[str, int]) -> dict[str, StoredUser | None]:
        current = self._histories.versions(list(known)) if known else {}
        stale = [user_id for user_id in user_ids if current.get(user_id, -1) != known.get(user_id)]
        found = self._histories.read(stale) if stale else {}
        return {user_id: found.get(user_id) for user_id in stale}


def _flattened(user: User) -> _Kept:
    stored, history = user.stored, user.history
    size = _BYTES_A_USER + _BYTES_AN_EVENT * len(history) + len(stored.attributes_json)
    fields = stored.user_id, stored.version, stored.since, stored.attributes_json, stored.arrivals, user.last_arrival
    return min(size, _BYTES_KEPT), *fields, history.items, history.times, history.interest, history.ratings


def _restored(kept: _Kept) -> User:
    _, user_id, version, since, attributes, arrivals, last_arrival, *events = kept
    return User(StoredUser(user_id, version, since, attributes, History(*events), arrivals), last_arrival)
