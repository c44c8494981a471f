"""The model registry, and the live model's quality."""

from typing import Annotated

from fastapi import Path

from transrec.api.access import Role
from transrec.api.dependencies import StoreDep
from transrec.api.routing import Router
from transrec.core.errors import NotFound
from transrec.core.reports import ModelId, ModelRecord, QualityReport
from transrec.serving import promotion

router = Router(Role.ADMIN, tags=["Models"])
quality_router = Router(Role.API, tags=["Models"])

ModelInPath = Annotated[int, Path(ge=1, lt=2**31)]


class LiveQuality(QualityReport, frozen=True):
    model: ModelId
    algorithm: str


@router.get("/models")
def list_models(store: StoreDep) -> list[ModelRecord]:
    """Every model that is kept, newest first."""
    return store.models.all()


@router.post("/models/rollback")
def roll_back(store: StoreDep) -> ModelRecord:
    """Return to the model that was live before this one. Every replica follows within seconds."""
    return promotion.roll_back(store)


@router.get("/models/{model_id}")
def get_model(model_id: ModelInPath, store: StoreDep) -> ModelRecord:
    """A model's settings, quality and training curve, and what the gate found."""
    return store.models.get(model_id)


@router.post("/models/{model_id}/promote")
def promote(model_id: ModelInPath, store: StoreDep) -> ModelRecord:
    """Make a model live, whatever the gate found. Every replica follows within seconds."""
    return promotion.promote(store, model_id)


@quality_router.get("/metrics/quality")
def live_quality(store: StoreDep) -> LiveQuality:
    """The live model's figures on held-out events, as fractions, beside those of the `popular` baseline."""
    live = store.models.live()
    if live is None:
        raise NotFound("No model is live yet. Run `transrec train`, or POST /jobs.")
    return LiveQuality(model=live.id, algorithm=live.algorithm, **live.quality.model_dump())
