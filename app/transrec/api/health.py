"""Liveness and readiness."""

from typing import Literal

from pydantic import BaseModel, Field

from transrec.api.access import Role
from transrec.api.dependencies import StoreDep
from transrec.api.routing import Router

router = Router(Role.ANYONE, tags=["Operations"])


class Alive(BaseModel):
    status: Literal["alive"] = "alive"


class Ready(BaseModel):
    status: Literal["ready"] = "ready"
    model: str | None = Field(description="The model that this process serves.")


@router.get("/healthz")
async def check_liveness() -> Alive:
    """The process is alive. This asks nothing of the database."""
    return Alive()


@router.get("/readyz")
def check_readiness(store: StoreDep) -> Ready:
    """The process can answer. Where it cannot, a 503 says why."""
    store.database.ping()
    return Ready(model=None)
