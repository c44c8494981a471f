"""A/B tests."""

from typing import Annotated
from uuid import uuid4

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from transrec.api.access import Role
from transrec.api.dependencies import StoreDep
from transrec.api.routing import Router
from transrec.core import lift
from transrec.core.attributes import Name
from transrec.core.errors import Conflict
from transrec.core.experiments import Design, Experiment, Label
from transrec.core.ids import Id
from transrec.serving.experiments import RECORDED_ITEMS, assignment_of, impression_of

router = Router(Role.ADMIN, tags=["Experiments"])


class OwnList(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user_id: Id
    item_ids: list[Id] = Field(max_length=RECORDED_ITEMS)


class Recorded(BaseModel):
    recommendation_id: str


@router.post("/experiments", status_code=201)
def start_experiment(design: Design, store: StoreDep) -> Experiment:
    """Split users between arms from now on. Each personal list then says which arm its user is in."""
    return store.experiments.start(design)


@router.get("/experiments")
def list_experiments(store: StoreDep) -> list[Experiment]:
    """Every experiment, newest first."""
    return store.experiments.all()


@router.get("/experiments/{name}")
def get_experiment(name: Label, store: StoreDep) -> Experiment:
    """An experiment's design, and the model behind each arm."""
    return store.experiments.get(name)


@router.get("/experiments/{name}/report")
def report_experiment(
    name: Label,
    store: StoreDep,
    event_type: Annotated[Name | None, Query(description="By default, the experiment's.")] = None,
    counting: Annotated[
        lift.Counting | None, Query(description="By default `credited`, or `all` where an arm is a control.")
    ] = None,
) -> lift.Report:
    """Each arm's rate and value for each user, and its lift over the first arm with a 95% interval."""
    experiment = store.experiments.get(name)
    event_type = event_type or experiment.event_type
    # A control's own lists may not be on record, and crediting only the other arms would flatter them.
    counting = counting or ("all" if any(arm.control for arm in experiment.arms) else "credited")
    totals = store.impressions.totals(experiment, event_type, counting)
    return lift.report(experiment.arms, totals, event_type, counting)


@router.post("/experiments/{name}/lists")
def record_own_list(name: Label, shown: OwnList, store: StoreDep) -> Recorded:
    """Record the list that you showed a user of the control arm, so that events can be credited to it."""
    experiment = store.experiments.get(name)
    assignment = assignment_of(experiment, shown.user_id)
    if experiment.stopped_at:
        raise Conflict(f"Experiment {name!r} has stopped.")
    if not assignment.control:
        raise Conflict(f"user_id: this user is in arm {assignment.arm!r}, which is not a control.")
    impression = impression_of(assignment, shown.user_id, uuid4().hex, shown.item_ids)
    store.impressions.add([impression])
    return Recorded(recommendation_id=impression.recommendation_id)


@router.post("/experiments/{name}/stop")
def stop_experiment(name: Label, store: StoreDep) -> Experiment:
    """Give everyone the live model again. The report stays."""
    return store.experiments.stop(name)


@router.delete("/experiments/{name}", status_code=204)
def delete_experiment(name: Label, store: StoreDep) -> None:
    """Stop it, and forget it and its recorded lists."""
    store.experiments.delete(name)
