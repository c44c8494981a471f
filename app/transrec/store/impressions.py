"""The lists that experiments showed, and the events that followed them."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from transrec.core.experiments import MAX_ARMS, Experiment, Impression, Totals
from transrec.core.lift import Counting
from transrec.store.database import Database, IdText, metadata
from transrec.store.erasures import erased
from transrec.store.experiments import experiments
from transrec.store.ledger import writing
from transrec.store.sql import among, as_json
from transrec.store.tables import event_types, events, items, users

_DELETED_AT_ONCE = 20_000

impressions = sa.Table(
    "impressions",
    metadata,
    sa.Column("recommendation_id", IdText, primary_key=True),
    sa.Column("experiment_id", sa.Integer, nullable=False),  # an index here would lure planners from the one below
    sa.Column("arm", sa.Integer, nullable=False),
    sa.Column("user_id", IdText, nullable=False),  # of the account: merging and erasing keep it so
    sa.Column("time", sa.BigInteger, nullable=False),  # microseconds since 1970
    sa.Column("item_ids", sa.Text, nullable=False),  # each between line feeds, which no id holds
    sa.Index(None, "user_id", "time"),
)

_TYPES = sa.select(event_types.c.key, event_types.c.id)
_CHOSEN = among(impressions.c.recommendation_id, "ids")
_accounts = users.alias()
_MERGED = sa.select(users.c.id, _accounts.c.id).where(among(users.c.id, "ids"), _accounts.c.key == users.c.account)


class Impressions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, shown: Sequence[Impression]) -> None:
        """Safe to repeat. A list's user may have been merged or erased while it waited to be written."""
        by_id, user_ids = {one.recommendation_id: one for one in shown}, [one.user_id for one in shown]
        with writing(self._database) as ledger:
            connection, stored = ledger.connection, sa.select(impressions.c.recommendation_id).where(_CHOSEN)
            for recommendation_id in connection.scalars(stored, {"ids": as_json([*by_id])}):
                del by_id[recommendation_id]
            erased_at = erased(connection, user_ids)
            account_of = dict(connection.execute(_MERGED, {"ids": as_json(user_ids)}).all())
            rows = [
                one._asdict()
                | {"user_id": account_of.get(one.user_id, one.user_id), "item_ids": "\n".join(["", *one.item_ids, ""])}
                for one in by_id.values()
                if one.time > erased_at.get(one.user_id, 0)
            ]
            ledger.insert(impressions, {name: [row[name] for row in rows] for name in Impression._fields})

    def expire(self, oldest_kept: int | None) -> None:
        """Remove those of deleted experiments, and those from before that time, in short transactions."""
        orphaned = impressions.c.experiment_id.not_in(sa.select(experiments.c.id))
        unwanted = sa.select(impressions.c.recommendation_id).where(
            orphaned | (impressions.c.time < (oldest_kept or 0))
        )
        while True:
            with self._database.snapshot() as connection:
                ids = connection.scalars(unwanted.limit(_DELETED_AT_ONCE)).all()
            if not ids:
                return
            with self._database.transaction() as connection:
                connection.execute(impressions.delete().where(_CHOSEN), {"ids": as_json(ids)})

    def totals(self, experiment: Experiment, event_type: str, counting: Counting) -> list[Totals]:
        """For each arm. A user belongs to the arm of their first list."""
        window = sa.literal(timedelta(hours=experiment.window_hours) // timedelta(microseconds=1), sa.BigInteger)
        owner = (_credited_to if counting == "credited" else _enrolled_by_then)(experiment, window)
        types = self._database.fetch(_TYPES)
        type_keys = [key for key, name in types if name.casefold() == event_type.casefold()]
        # One pass over the events, with look-ups by index. As a join, SQLite would take quadratic time.
        counted = (
            sa.select(owner, sa.null(), events.c.arrival, events.c.value)
            .join_from(events, users, users.c.key == events.c.account_key)
            .join(items, items.c.key == events.c.item_key)
            .where(events.c.arrival > experiment.watermark)
            .where(events.c.type_key.in_(type_keys))
        )
        with self._database.snapshot() as connection:
            by_arm = {arm: sums for arm, *sums in connection.execute(_sums_by_arm(experiment, counted))}
        return [Totals(*by_arm.get(arm, ())) for arm in range(len(experiment.arms))]


def _user_shown(experiment: Experiment, *conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[str]:
    """The user of a list in the experiment that meets the conditions, or null."""
    lists = sa.select(impressions.c.user_id).where(impressions.c.experiment_id == experiment.id, *conditions)
    return lists.limit(1).scalar_subquery()


def _credited_to(experiment: Experiment, window: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    """An event counts once: for the list that it names, or else for one that lately showed the user its item."""
    # LIKE would read % and _ in an id as patterns, and the two databases name their substring search differently.
    lists_the_item = sa.func.replace(impressions.c.item_ids, "\n" + items.c.id + "\n", "") != impressions.c.item_ids
    lately = impressions.c.time.between(events.c.time - window, events.c.time)
    return sa.func.coalesce(
        _user_shown(experiment, impressions.c.recommendation_id == events.c.recommendation_id),
        _user_shown(experiment, impressions.c.user_id == users.c.id, lately, lists_the_item),
    )


def _enrolled_by_then(experiment: Experiment, window: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    conditions = [impressions.c.user_id == users.c.id, impressions.c.time <= events.c.time]
    if experiment.stopped_at:
        conditions.append(events.c.time - window <= int(experiment.stopped_at.timestamp() * 1e6))
    return _user_shown(experiment, *conditions)


def _sums_by_arm(experiment: Experiment, counted: sa.Select) -> sa.Select:
    """Events that count for no one end up under a null arm."""
    # The arm rides in the lowest digit of the time, so that the earliest list brings its arm along.
    time_and_arm = (impressions.c.time * MAX_ARMS + impressions.c.arm).label("list")
    shown = sa.select(impressions.c.user_id, time_and_arm, sa.null().label("arrival"), sa.null().label("value"))
    rows = sa.union_all(shown.where(impressions.c.experiment_id == experiment.id), counted).subquery()
    each = (
        sa.select(
            (sa.func.min(rows.c.list) % MAX_ARMS).label("arm"),
            sa.func.count(rows.c.list).label("lists"),
            sa.func.count(rows.c.arrival).label("events"),
            sa.func.sum(rows.c.value).label("value"),
        )
        .group_by(rows.c.user_id)
        .subquery()
    )

    def total(column: sa.ColumnElement, kind: type[sa.types.TypeEngine]) -> sa.ColumnElement:
        return sa.cast(sa.func.coalesce(sa.func.sum(column), 0), kind)

    # PostgreSQL raises an error where a square underflows.
    square = sa.case((sa.func.abs(each.c.value) > 1e-100, each.c.value * each.c.value))
    return sa.select(
        each.c.arm,
        sa.func.count(),
        total(each.c.lists, sa.BigInteger),
        sa.func.count().filter(each.c.events > 0),
        total(each.c.events, sa.BigInteger),
        total(each.c.value, sa.Double),
        total(square, sa.Double),
    ).group_by(each.c.arm)
