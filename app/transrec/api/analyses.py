"""What a model's memory has learned. Each run analyses a sample of its events and stores the result."""

from typing import Annotated, Literal

from fastapi import Depends

from transrec.api.access import Role
from transrec.api.dependencies import StoreDep
from transrec.api.models import ModelInPath
from transrec.api.routing import Router
from transrec.core.analysis import Analysis, AttentionMap, Relations, Slot

router = Router(Role.ADMIN, tags=["Analyses"])


def _analysis(model_id: ModelInPath, store: StoreDep) -> Analysis:
    return store.models.analysis(model_id)


AnalysisDep = Annotated[Analysis, Depends(_analysis)]


@router.get("/models/{model_id}/attention")
def read_attention(analysis: AnalysisDep, by: Literal["rating", "time"] = "rating") -> AttentionMap:
    """The mean attention on each memory slot, for each rating or each of ten time bins."""
    return analysis.by_rating if by == "rating" else analysis.by_time


@router.get("/models/{model_id}/relations")
def read_relations(analysis: AnalysisDep) -> Relations:
    """How often events with the nearest relation vectors share user and item attributes, against chance."""
    return analysis.relations


@router.get("/models/{model_id}/slots")
def read_slots(analysis: AnalysisDep) -> list[Slot]:
    """What each memory slot stands for: the items and attributes that draw most attention to it."""
    return analysis.slots
