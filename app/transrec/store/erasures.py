"""Who was erased, kept as digests so that an old file or a retried event cannot bring them back."""

import time
from collections.abc import Sequence
from hashlib import sha256

from sqlalchemy import Connection, delete, select

from transrec.store.ledger import Ledger
from transrec.store.sql import among, as_json
from transrec.store.tables import erasures

_EVENT = "\n"
"""Put before an event's id, it makes what no user's id can be."""
_ASKED = among(erasures.c.digest, "digests")
_FIND = select(erasures.c.digest, erasures.c.last_refused).where(_ASKED)


def now() -> int:
    """Microseconds since 1970."""
    return time.time_ns() // 1000


def erased(connection: Connection, user_ids: Sequence[str]) -> dict[str, int]:
    """Those of these users who were ever erased, each with the time up to which their events are refused."""
    id_of = {_digest(user_id): user_id for user_id in user_ids}
    return {id_of[digest]: until for digest, until in connection.execute(_FIND, {"digests": as_json([*id_of])})}


def erased_events(connection: Connection, event_ids: Sequence[str]) -> set[str]:
    return {marked.removeprefix(_EVENT) for marked in erased(connection, [_EVENT + id_ for id_ in event_ids])}


def record_erasure(ledger: Ledger, user_ids: Sequence[str], event_ids: Sequence[str], last_refused: int) -> None:
    ids = [*user_ids, *(_EVENT + id_ for id_ in event_ids)]
    earlier, digests = erased(ledger.connection, ids), list(map(_digest, ids))
    ledger.connection.execute(delete(erasures).where(_ASKED), {"digests": as_json(digests)})
    until = [max(last_refused, earlier.get(id_, 0)) for id_ in ids]
    ledger.counts["last_refused"] = max(ledger.counts["last_refused"], last_refused)
    ledger.insert(erasures, {"digest": digests, "erased_at": [now()] * len(digests), "last_refused": until})


def _digest(id_: str) -> str:
    return sha256(id_.encode()).hexdigest()
