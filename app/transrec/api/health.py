"""Liveness and readiness."""

from typing import Literal

from pydantic import BaseModel, Field

from transrec.api.access import Role
from transrec.api.dependencies import RecommenderDep, StoreDep
from transrec.api.routing import Router

router = Router(Role.ANYONE, tags=["Operations"])


class Alive(BaseModel):
    status: Literal["alive"] = "alive"


class Ready(BaseModel):
    status: Literal["ready"] = "ready"
    model: str | None = Field(description="The model that this process serves.")
    model_error: str | None = Field(description="Why that is not the live model, if the live one failed to load.")


@router.get("/healthz")
async def check_liveness() -> Alive:
    """The process is alive. This asks nothing of the database."""
    return Alive()


@router.get("/readyz")
def check_readiness(store: StoreDep, recommender: RecommenderDep) -> Ready:
    """The process can answer. Where it cannot, a 503 says why."""
    store.database.ping()
    model = recommender.model_id
    return Ready(model=None if model is None else str(model), model_error=recommender.model_error)
