"""What a list needs to know of its users, each in one round trip."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Select, func, select

from transrec.core.arrays import Rows
from transrec.core.attributes import Attributes
from transrec.core.history import History
from transrec.store.chunks import HISTORY
from transrec.store.database import Database
from transrec.store.records import Decoder, in_order, unpack
from transrec.store.sql import among, as_json
from transrec.store.tables import users

_named = users.alias("named")


def _of_accounts(*columns: Any) -> Select[Any]:
    return (
        select(_named.c.id, *columns)
        .join_from(_named, users, users.c.key == func.coalesce(_named.c.account, _named.c.key))
        .where(among(_named.c.id, "ids"))
    )


_VERSIONS = _of_accounts(users.c.version)
_HISTORIES = _of_accounts(*users.c["id", "version", "since", "attributes"], *HISTORY)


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
        return dict(self._database.fetch(_VERSIONS, ids=as_json(user_ids)))

    def read(self, user_ids: Sequence[str]) -> dict[str, StoredUser]:
        """Each user owns their arrays, so keeping one does not keep the batch."""
        found = {}
        for asked, account, version, since, attributes, *packed in self._database.fetch(
            _HISTORIES, ids=as_json(user_ids)
        ):
            records = in_order(unpack(*packed))
            history, arrivals = self._decoder.history(records), records["arrival"].astype(np.int64)
            found[asked] = StoredUser(account, version, since, attributes, history, arrivals)
        return found
