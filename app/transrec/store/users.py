"""Users: their attributes, and merging and erasing them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection, Row, Table, bindparam, delete, func, or_, select, update

from transrec.core.catalogue import Changed, User, UserChange
from transrec.core.errors import Conflict, NotFound
from transrec.store import chunks
from transrec.store.database import Database, metadata
from transrec.store.erasures import now, record_erasure
from transrec.store.ingest import repeats
from transrec.store.ledger import Ledger, writing
from transrec.store.records import Records, microseconds, unpack
from transrec.store.sql import among, as_json, sorted_json
from transrec.store.tables import erasures, events, users

_AMONG_ARRIVALS = among(events.c.arrival, "arrivals")
_EVENT_IDS = select(events.c.event_id).where(_AMONG_ARRIVALS, events.c.event_id.is_not(None))


class Users:
    """An id that was merged into an account stands for that account everywhere."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, user_id: str) -> User:
        with self._database.snapshot() as connection:
            account = account_of(connection, user_id)
            merged = connection.scalars(select(users.c.id).where(users.c.account == account.key).order_by(users.c.id))
            return User(user_id=account.id, attributes=orjson.loads(account.attributes), merged_ids=list(merged))

    def ids(self) -> list[str]:
        """Of every account."""
        with self._database.snapshot() as connection:
            return list(connection.scalars(select(users.c.id).where(users.c.account.is_(None)).order_by(users.c.key)))

    def put(self, changes: Sequence[UserChange]) -> Changed:
        with writing(self._database) as ledger:
            return put_users(ledger, changes)

    def patch(self, changes: Sequence[UserChange]) -> Changed:
        """Change only what is named, of users that all exist."""
        with writing(self._database) as ledger:
            return _apply(ledger, changes, replace=False)

    def merge(self, account_id: str, visitor_id: str) -> int:
        """Give the account the visitor's events, past and future, and count those moved. Either may be new."""
        with writing(self._database) as ledger:
            return merge_users(ledger, account_id, visitor_id)

    def erase(self, user_id: str) -> None:
        """Delete all that is stored under this user's ids, and refuse their older events from now on.

        An unknown id is recorded too, as its events may still be on their way.
        """
        with writing(self._database) as ledger:
            connection, ids, event_ids, last_refused = ledger.connection, [user_id], [], now()
            if (key := ledger.find_users(ids).get(user_id)) is not None:
                _, records = chunks.whole(ledger, [key])
                last_refused = int(microseconds(records).max(initial=last_refused))  # A sender's clock may run ahead.
                event_ids = list(connection.scalars(_EVENT_IDS, _arrivals(records)))
                delete_events(ledger, records)
                chunks.replace(ledger, [key], np.empty(0, int), unpack())
                theirs = delete(users).where(or_(users.c.key == key, users.c.account == key))
                ids = list(connection.scalars(theirs.returning(users.c.id)))
            for table in _tables_by_user_id():
                connection.execute(delete(table).where(among(table.c.user_id, "ids")), {"ids": as_json(ids)})
            record_erasure(ledger, ids, event_ids, last_refused)
        with self._database.available():
            self._database.driver.scrub()

    def clear_traces(self) -> None:
        """Of erased users: in the planner's samples, and in a log that was in use when they were erased."""
        if self.last_erasure() is not None:
            with self._database.transaction() as connection:
                self._database.driver.refresh_statistics(connection)
            with self._database.available():
                self._database.driver.scrub()

    def last_erasure(self) -> float | None:
        """When a user was last erased, in seconds since 1970."""
        with self._database.snapshot() as connection:
            moment = connection.scalar(select(func.max(erasures.c.erased_at)))
        return moment and moment / 1e6


def account_of(connection: Connection, user_id: str) -> Row[Any]:
    key = select(func.coalesce(users.c.account, users.c.key)).where(users.c.id == user_id).correlate(None)
    account = connection.execute(select(users).where(users.c.key == key.scalar_subquery())).first()
    if account is None:
        raise _unknown(user_id)
    return account


def put_users(ledger: Ledger, changes: Sequence[UserChange]) -> Changed:
    """Add users or replace their attributes."""
    return _apply(ledger, changes, replace=True)


def merge_users(ledger: Ledger, account_id: str, visitor_id: str) -> int:
    connection = ledger.connection
    ledger.keys({users: list({account_id: None, visitor_id: None})})
    account, visitor = account_of(connection, account_id), account_of(connection, visitor_id)
    if account.key == visitor.key:
        return 0
    if visitor.id != visitor_id:
        raise Conflict(f"from: {visitor_id!r} is already merged into another account. Give each visitor a new id.")

    owners, records = chunks.whole(ledger, [account.key, visitor.key])
    named = select(events.c.arrival).where(_AMONG_ARRIVALS, events.c.event_id.is_not(None))
    unnamed = ~np.isin(records["arrival"], connection.scalars(named, _arrivals(records)).all())
    # Of events that are now the same, one with an event_id stays, or else the account's.
    order = np.lexsort((owners == visitor.key, unnamed))
    owners, records = owners[order], records[order]
    same = repeats(np.zeros(len(records), int), records) & unnamed[order]
    delete_events(ledger, records[same])
    moved = records[~same & (owners == visitor.key)]
    connection.execute(update(events).where(_AMONG_ARRIVALS).values(account_key=account.key), _arrivals(moved))
    chunks.replace(ledger, [account.key, visitor.key], np.full_like(owners, account.key)[~same], records[~same])

    attributes = sorted_json(orjson.loads(visitor.attributes) | orjson.loads(account.attributes))
    connection.execute(update(users).where(users.c.key == account.key), {"attributes": attributes})
    theirs = or_(users.c.key == visitor.key, users.c.account == visitor.key)
    connection.execute(update(users).where(theirs), {"account": account.key, "attributes": "{}"})
    for table in _tables_by_user_id():
        connection.execute(update(table).where(table.c.user_id == visitor_id).values(user_id=account.id))
    return len(moved)


def delete_events(ledger: Ledger, records: Records) -> None:
    """From the log. The caller takes them out of their histories."""
    ledger.connection.execute(delete(events).where(_AMONG_ARRIVALS), _arrivals(records))
    ledger.counts["events"] -= len(records)


def _arrivals(records: Records) -> dict[str, str]:
    return {"arrivals": as_json(records["arrival"].tolist())}


def _apply(ledger: Ledger, changes: Sequence[UserChange], *, replace: bool) -> Changed:
    key_of = ledger.find_users([change.user_id for change in changes])
    stored = select(users.c.key, users.c.attributes).where(among(users.c.key, "keys"))
    before: dict[int, str] = dict(ledger.connection.execute(stored, {"keys": as_json([*key_of.values()])}).all())
    after, new = dict(before), {}
    for change in changes:
        if (key := key_of.get(change.user_id)) is not None:
            after[key] = sorted_json(change.applied_to({} if replace else orjson.loads(after[key])))
        elif replace:
            new[change.user_id] = sorted_json(change.applied_to({}))
        else:
            raise _unknown(change.user_id)

    ledger.create(users, list(new), attributes=list(new.values()))
    if updated := [{"user_key": key, "attributes": after[key]} for key in before if after[key] != before[key]]:
        statement = update(users).where(users.c.key == bindparam("user_key")).values(version=ledger.version)
        ledger.connection.execute(statement, updated)
    return Changed(added=len(new), updated=len(updated), unchanged=len(changes) - len(new) - len(updated))


def _tables_by_user_id() -> list[Table]:
    """Any table with a column of that name, such as the lists shown, follows merges and erasures."""
    return [table for table in metadata.sorted_tables if "user_id" in table.c]


def _unknown(user_id: str) -> NotFound:
    return NotFound(f"user_id: there is no user {user_id!r}. Post an event of theirs, or add them with PUT.")
