"""Posting events, and reading a user's."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field, TypeAdapter

from transrec.api.access import Role
from transrec.api.dependencies import StoreDep
from transrec.api.routing import Router
from transrec.core.events import MAX_BATCH, Added, Event, EventPage
from transrec.core.ids import Id
from transrec.core.monitoring import EVENTS_ADDED, EVENTS_DUPLICATE

router = Router(Role.API, tags=["Events"])
admin_router = Router(Role.ADMIN, tags=["Events"])

Batch = Annotated[list[Event], Field(max_length=MAX_BATCH, fail_fast=True)]
_BATCH = TypeAdapter(Batch)


def _body(events: Event | Batch) -> None: ...


@router.bare("POST", "/events", takes=_body, response_model=Added)
async def post_events(request: Request) -> Response:
    """Store one event, or an array of up to 10,000, all or nothing. The answer comes once they are durable."""
    body = await request.body()
    events = _BATCH.validate_json(body) if body.lstrip().startswith(b"[") else [Event.model_validate_json(body)]
    added: Added = await request.app.state.group_commit.add(events)
    EVENTS_ADDED.inc(added.added)
    EVENTS_DUPLICATE.inc(added.duplicates)
    return Response(added.model_dump_json(exclude_defaults=True), media_type="application/json")


@admin_router.get("/users/{user_id}/events")
def list_events(
    user_id: Id,
    store: StoreDep,
    n: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(max_length=64, description="The `next_cursor` of the page before.")] = None,
) -> EventPage:
    """A user's history, newest first."""
    return store.events.of_user(user_id, n, cursor)
