"""A/B tests, of which one runs at a time."""

import time

import sqlalchemy as sa

from transrec.core.errors import Conflict, NotFound
from transrec.core.experiments import Arm, Design, Experiment
from transrec.store.database import Database, metadata
from transrec.store.models import models, newest_of
from transrec.store.tables import counters

MAX_EXPERIMENTS = 200

experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("design", sa.JSON, nullable=False),
    sa.Column("watermark", sa.BigInteger, nullable=False),  # the last arrival before it started
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("stopped_at", sa.Double),
    sa.Column("running", sa.Boolean, unique=True),  # true or null, so at most one is true
    sqlite_autoincrement=True,
)


class Experiments:
    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, design: Design) -> Experiment:
        row = experiments.insert().values(
            name=design.name,
            design=design.model_dump(mode="json"),
            watermark=sa.select(counters.c.arrival).scalar_subquery(),
            started_at=time.time(),
            running=True,
        )
        with self._database.transaction() as connection:
            _check_room(connection, design)
            try:
                connection.execute(row)
            except sa.exc.IntegrityError:
                raise Conflict("Another experiment has just started. Stop it first.") from None
        return self.get(design.name)

    def stop(self, name: str) -> Experiment:
        stopped = experiments.update().values(stopped_at=time.time(), running=None)
        with self._database.transaction() as connection:
            connection.execute(stopped.where(experiments.c.name == name, experiments.c.running))
        return self.get(name)

    def delete(self, name: str) -> None:
        """The worker removes its recorded lists."""
        with self._database.transaction() as connection:
            if not connection.execute(experiments.delete().where(experiments.c.name == name)).rowcount:
                raise _unknown(name)

    def get(self, name: str) -> Experiment:
        for experiment in self._select(experiments.c.name == name):
            return experiment
        raise _unknown(name)

    def running(self) -> Experiment | None:
        return next(iter(self._select(experiments.c.running)), None)

    def all(self) -> list[Experiment]:
        """Newest first."""
        return self._select(sa.true())

    def _select(self, condition: sa.ColumnElement[bool]) -> list[Experiment]:
        found = []
        with self._database.snapshot() as connection:
            for row in connection.execute(
                experiments.select().where(condition).order_by(experiments.c.id.desc())
            ).all():
                model_ids = [_model_of(connection, Arm(**arm)) for arm in row.design["arms"]]
                found.append(Experiment(**row.design, **_facts(row), model_ids=model_ids))
        return found


def _facts(row: sa.Row) -> dict:
    return {name: getattr(row, name) for name in ("id", "started_at", "stopped_at", "watermark")}


def _model_of(connection: sa.Connection, arm: Arm) -> int | None:
    if arm.algorithm:
        return connection.scalar(newest_of(arm.algorithm))
    return connection.scalar(sa.select(models.c.id).where(models.c.id == arm.model)) if arm.model else None


def _check_room(connection: sa.Connection, design: Design) -> None:
    others = connection.execute(sa.select(experiments.c.name, experiments.c.running)).all()
    for name, running in others:
        if name == design.name:
            raise Conflict(f"name: there is an experiment {name!r} already. Choose another name.")
        if running:
            raise Conflict(f"Experiment {name!r} is running. Stop it first: POST /experiments/{name}/stop.")
    if len(others) >= MAX_EXPERIMENTS:
        raise Conflict(f"There are {MAX_EXPERIMENTS} experiments already. Delete an old one.")
    for place, arm in enumerate(design.arms):
        if (arm.model or arm.algorithm) and _model_of(connection, arm) is None:
            wanted = f"model {arm.model}" if arm.model else f"{arm.algorithm} model"
            raise Conflict(f"arms[{place}]: there is no {wanted}. Train one with `transrec train --standby`.")


def _unknown(name: str) -> NotFound:
    return NotFound(f"There is no experiment {name!r}. GET /experiments lists them.")
