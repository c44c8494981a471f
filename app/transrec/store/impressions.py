"""The lists that experiments showed, and the events that followed them."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from transrec.core.experiments import Experiment, Impression, Totals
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
    sa.Column("experiment_id", sa.Integer, nullable=False, index=True),
    sa.Column("arm", sa.Integer, nullable=False),
    sa.Column("user_id", IdText, nullable=False, index=True),
    sa.Column("time", sa.BigInteger, nullable=False),  # microseconds since 1970
    sa.Column("item_ids", sa.Text, nullable=False),  # each between line feeds, which no id holds
)


class Impressions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, shown: Sequence[Impression]) -> None:
        """Safe to repeat. A list that waited here while its user was erased is dropped."""
        by_id = {one.recommendation_id: one for one in shown}
        stored = sa.select(impressions.c.recommendation_id).where(among(impressions.c.recommendation_id, "ids"))
        with writing(self._database) as ledger:
            for recommendation_id in ledger.connection.scalars(stored, {"ids": as_json([*by_id])}):
                del by_id[recommendation_id]
            erased_at = erased(ledger.connection, [one.user_id for one in shown])
            rows = [
                one._asdict() | {"item_ids": "\n".join(["", *one.item_ids, ""])}
                for one in by_id.values()
                if one.time > erased_at.get(one.user_id, 0)
            ]
            if rows:
                ledger.connection.execute(impressions.insert(), rows)

    def expire(self, oldest_kept: int | None) -> None:
        """Remove those of deleted experiments, and those from before that time, in short transactions."""
        unwanted = impressions.c.experiment_id.not_in(sa.select(experiments.c.id)) | (
            impressions.c.time < (oldest_kept or 0)
        )
        some = sa.select(impressions.c.recommendation_id).where(unwanted).limit(_DELETED_AT_ONCE)
        while True:
            with self._database.snapshot() as connection:
                ids = connection.scalars(some).all()
            if not ids:
                return
            with self._database.transaction() as connection:
                chosen = among(impressions.c.recommendation_id, "ids")
                connection.execute(impressions.delete().where(chosen), {"ids": as_json(ids)})

    def totals(self, experiment: Experiment, event_type: str, counting: Counting) -> list[Totals]:
        """For each arm. A user belongs to the arm of their first list, and merged ids are one user."""
        shown = _shown(experiment)
        people = _people(shown)
        window = timedelta(hours=experiment.window_hours) // timedelta(microseconds=1)
        wanted = sa.and_(
            events.c.arrival > experiment.watermark,
            events.c.type_key == sa.select(event_types.c.key).where(event_types.c.id == event_type).scalar_subquery(),
        )
        if counting == "credited":
            counted = _credited(shown, wanted, window)
        else:
            end = int(experiment.stopped_at.timestamp() * 1e6) + window if experiment.stopped_at else None
            counted = _since_first_list(people, wanted, end)
        with self._database.snapshot() as connection:
            by_arm = {arm: sums for arm, *sums in connection.execute(_sums_by_arm(people, counted))}
        return [Totals(*by_arm.get(arm, ())) for arm in range(len(experiment.arms))]


def _shown(experiment: Experiment) -> sa.CTE:
    account = users.alias("account")
    return (
        sa.select(impressions, account.c.key, sa.func.coalesce(account.c.id, impressions.c.user_id).label("person"))
        .outerjoin_from(impressions, users, users.c.id == impressions.c.user_id)
        .outerjoin(account, account.c.key == sa.func.coalesce(users.c.account, users.c.key))
        .where(impressions.c.experiment_id == experiment.id)
        .cte("shown")
    )


def _people(shown: sa.CTE) -> sa.CTE:
    numbered = sa.select(
        *shown.c["person", "key", "arm", "time"],
        sa.func.count().over(partition_by=shown.c.person).label("lists"),
        sa.func.row_number().over(partition_by=shown.c.person, order_by=shown.c.time).label("place"),
    ).subquery()
    return sa.select(numbered).where(numbered.c.place == 1).cte("people")


def _credited(shown: sa.CTE, wanted: sa.ColumnElement[bool], window: int) -> sa.Subquery:
    """Each event counts once: for the list that it names, or else for one that lately showed the user its item."""
    credit = sa.select(shown.c.person, events.c.arrival, events.c.value).where(wanted)
    names_a_list = sa.exists().where(impressions.c.recommendation_id == events.c.recommendation_id)
    # LIKE would read % and _ in an id as patterns, and the two databases name their substring search differently.
    lists_the_item = sa.func.replace(shown.c.item_ids, "\n" + items.c.id + "\n", "") != shown.c.item_ids
    return sa.union(
        credit.where(events.c.recommendation_id == shown.c.recommendation_id),
        credit.where(
            events.c.user_key == shown.c.key,
            events.c.time.between(shown.c.time, shown.c.time + sa.literal(window, sa.BigInteger)),
            items.c.key == events.c.item_key,
            lists_the_item,
            ~names_a_list,
        ),
    ).subquery()


def _since_first_list(people: sa.CTE, wanted: sa.ColumnElement[bool], end: int | None) -> sa.Subquery:
    theirs = sa.select(people.c.person, events.c.value).where(
        wanted, events.c.user_key == people.c.key, events.c.time >= people.c.time
    )
    return (theirs if end is None else theirs.where(events.c.time <= end)).subquery()


def _sums_by_arm(people: sa.CTE, counted: sa.Subquery) -> sa.Select:
    each = (
        sa.select(counted.c.person, sa.func.count().label("events"), sa.func.sum(counted.c.value).label("value"))
        .group_by(counted.c.person)
        .subquery()
    )

    def total(column: sa.ColumnElement, kind: type[sa.types.TypeEngine]) -> sa.ColumnElement:
        return sa.cast(sa.func.coalesce(sa.func.sum(column), 0), kind)

    # PostgreSQL raises an error where a square underflows.
    square = sa.case((sa.func.abs(each.c.value) > 1e-100, each.c.value * each.c.value))
    return (
        sa.select(
            people.c.arm,
            sa.func.count(),
            total(people.c.lists, sa.BigInteger),
            sa.func.count(each.c.person),
            total(each.c.events, sa.BigInteger),
            total(each.c.value, sa.Double),
            total(square, sa.Double),
        )
        .outerjoin_from(people, each, each.c.person == people.c.person)
        .group_by(people.c.arm)
    )
