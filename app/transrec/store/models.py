"""The model registry: what was trained, and which model is live."""

import time
from collections.abc import Collection

import sqlalchemy as sa

from transrec.core.analysis import Analysis
from transrec.core.errors import Conflict, NotFound
from transrec.core.reports import ModelRecord, RunReport, Verdict
from transrec.store.database import Database, metadata

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("algorithm", sa.Text, nullable=False),
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    # Promotions form a stack. The top is live, and a rollback pops it.
    sa.Column("promotion", sa.Integer),
    sa.Column("status", sa.Text, nullable=False),  # applies while the model is not on the stack
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("report", sa.JSON, nullable=False),
    sa.Column("analysis", sa.JSON),
    sqlite_autoincrement=True,  # cursors and caches name a model by id, so none is used twice
)

_stacked = models.alias()
_LINEAGE = (
    sa.select(_stacked.c.id)
    .where(_stacked.c.promotion.is_not(None))
    .order_by(_stacked.c.promotion.desc(), _stacked.c.id.desc())
)
LIVE_ID = _LINEAGE.limit(1)
_NEXT_PROMOTION = sa.select(sa.func.coalesce(sa.func.max(_stacked.c.promotion), 0) + 1).scalar_subquery()
_RECORDS = sa.select(
    *models.c["id", "folder", "created_at", "reason", "report"],
    sa.case(
        (models.c.id == LIVE_ID.scalar_subquery(), "live"),
        (models.c.promotion.is_not(None), "replaced"),
        else_=models.c.status,
    ).label("status"),
)


def add_model(
    connection: sa.Connection, folder: str, report: RunReport, analysis: Analysis | None, verdict: Verdict
) -> int:
    goes_live = verdict.status == "live"
    row = models.insert().values(
        algorithm=report.algorithm,
        folder=folder,
        created_at=time.time(),
        promotion=_NEXT_PROMOTION if goes_live else None,
        status="standby" if goes_live else verdict.status,
        reason=verdict.reason,
        report=report.model_dump(mode="json"),
        analysis=analysis and analysis.model_dump(mode="json"),
    )
    return connection.execute(row.returning(models.c.id)).scalar_one()


def newest_of(algorithm: str) -> sa.Select:
    """The id of the algorithm's newest model that was neither rejected nor rolled back."""
    sound = models.c.promotion.is_not(None) | (models.c.status == "standby")
    return sa.select(sa.func.max(models.c.id)).where(models.c.algorithm == algorithm, sound)


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def live_id(self) -> int | None:
        with self._database.snapshot() as connection:
            return connection.scalar(LIVE_ID)

    def live(self) -> ModelRecord | None:
        return next(iter(self._records(_RECORDS.where(models.c.id == LIVE_ID.scalar_subquery()))), None)

    def lineage(self) -> list[ModelRecord]:
        """The live model, then those that rollbacks would return to."""
        stacked = _RECORDS.where(models.c.promotion.is_not(None))
        return self._records(stacked.order_by(models.c.promotion.desc(), models.c.id.desc()))

    def all(self) -> list[ModelRecord]:
        """Newest first."""
        return self._records(_RECORDS.order_by(models.c.id.desc()))

    def get(self, model_id: int) -> ModelRecord:
        for record in self._records(_RECORDS.where(models.c.id == model_id)):
            return record
        raise _no_model(model_id)

    def analysis(self, model_id: int) -> Analysis:
        with self._database.snapshot() as connection:
            row = connection.execute(sa.select(models.c.analysis).where(models.c.id == model_id)).first()
        if row is None:
            raise _no_model(model_id)
        if row.analysis is None:
            raise NotFound(f"Model {model_id} has no attention to analyse. Train hybrid, transrec or transrec-paper.")
        return Analysis.model_validate(row.analysis)

    def promote(self, model_id: int) -> ModelRecord:
        with self._database.transaction() as connection:
            connection.execute(models.update().where(models.c.id == model_id).values(promotion=_NEXT_PROMOTION))
        return self.get(model_id)

    def roll_back(self, model_id: int) -> None:
        """Take that model, the live one, off the stack. Naming it keeps two rollbacks at once from taking two."""
        with self._database.transaction() as connection:
            lineage = connection.scalars(_LINEAGE.limit(2)).all()
            if len(lineage) < 2 or lineage[0] != model_id:
                raise Conflict("The live model has just changed. List the models, then try again.")
            off_the_stack = models.update().values(promotion=None, status="rolled_back")
            connection.execute(off_the_stack.where(models.c.id == model_id))

    def prune(self, keep: int, spare: Collection[int]) -> list[str]:
        """Forget all but the newest `keep`, the live one, the one before it and `spare`. Returns their folders."""
        newest = sa.select(_stacked.c.id).order_by(_stacked.c.id.desc()).limit(keep)
        unneeded = (models.c.id.not_in(needed) for needed in (newest, _LINEAGE.limit(2), spare))
        with self._database.transaction() as connection:
            return list(connection.scalars(models.delete().where(*unneeded).returning(models.c.folder)))

    def _records(self, query: sa.Select) -> list[ModelRecord]:
        with self._database.snapshot() as connection:
            return [ModelRecord.model_validate(row.report | row._asdict()) for row in connection.execute(query)]


def _no_model(model_id: int) -> NotFound:
    return NotFound(f"There is no model {model_id}. It may have been pruned; `transrec models` lists the rest.")
