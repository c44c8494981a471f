"""What a list needs to know of its users, each in one round trip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Select, bindparam, func, select

from transrec.core.arrays import Rows
from transrec.core.attributes import Attributes
from transrec.core.history import History
from transrec.store.chunks import HISTORY
from transrec.store.database import Database
from transrec.store.records import Decoder, in_order, unpack
from transrec.store.sql import among, as_json
from transrec.store.tables import users

_named = users.alias("named")


class _OfAccounts:
    """A query for some users. One user has a statement of their own, which spares the database parsing a list."""

    def __init__(self, *columns: Any) -> None:
        query: Select[Any] = select(_named.c.id, *columns).join_from(
            _named, users, users.c.key == func.coalesce(_named.c.account, _named.c.key)
        )
        self._one, self._several = query.where(_named.c.id == bindparam("id")), query.where(among(_named.c.id, "ids"))

    def fetch(self, database: Database, user_ids: Sequence[str]) -> list[tuple[Any, ...]]:
        if len(user_ids) == 1:
            return database.fetch(self._one, id=user_ids[0])
        return database.fetch(self._several, ids=as_json(user_ids))


_VERSIONS = _OfAccounts(users.c.version)
_HISTORIES = _OfAccounts(*users.c["id", "version", "since", "attributes"], *HISTORY)


@dataclass(slots=True)
class StoredUser:
    user_id: str  # the account's, for an id that was merged
    version: int  # new with every change to the history or the attributes, and never used again
    since: int  # a model with an earlier watermark knew at most an erased user of the same id
    attributes_json: str
    history: History  # with item keys for items
    arrivals: Rows  # int64, of each event

    @property
    def attributes(self) -> Attributes:
        attributes: Attributes = orjson.loads(self.attributes_json)
        return attributes


class Histories:
    """Users who are unknown or erased are absent from every answer."""

    def __init__(self, database: Database, decoder: Decoder) -> None:
        self._database = database
        self._decoder = decoder

    def versions(self, user_ids: Sequence[str]) -> dict[str, int]:
        return dict(_VERSIONS.fetch(self._database, user_ids))

    def read(self, user_ids: Sequence[str]) -> dict[str, StoredUser]:
        """Each user owns their arrays, so keeping one does not keep the batch."""
        found = {}
        for asked, account, version, since, attributes, *packed in _HISTORIES.fetch(self._database, user_ids):
            records = in_order(unpack(*packed))
            history, arrivals = self._decoder.history(records), records["arrival"].astype(np.int64)
            found[asked] = StoredUser(account, version, since, attributes, history, arrivals)
        return found
