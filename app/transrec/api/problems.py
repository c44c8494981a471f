"""Every error as `application/problem+json` (RFC 9457)."""

import json
from collections.abc import Mapping
from http import HTTPStatus

import structlog
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import Scope

from transrec.core.errors import BrokenModel, Conflict, Gone, InvalidInput, NotFound, Unavailable
from transrec.core.logs import REQUEST_ID, redact

MEDIA_TYPE = "application/problem+json"
STATUS_OF = {InvalidInput: 422, NotFound: 404, Conflict: 409, BrokenModel: 409, Gone: 410, Unavailable: 503}
_FAULTS_NAMED = 3
_LONGEST_DETAIL = 1000


class Problem(BaseModel):
    """An error, in the form of RFC 9457."""

    type: str = "about:blank"
    title: str = Field(description="The name of the status.")
    status: int
    detail: str = Field(description="The field at fault, and the cause.")


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body["detail"] = redact(detail[:_LONGEST_DETAIL])
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        headers = {"Retry-After": "1"}
    # The standard library's encoder, unlike orjson, copes with a lone surrogate quoted from the request.
    return Response(json.dumps(body), status, headers, MEDIA_TYPE)


def _describe(fault: ErrorDetails) -> str:
    if fault["type"] == "json_invalid":
        return f"body: not valid JSON ({fault['ctx']['error']})."
    place = fault["loc"]
    if len(place) > 1 and place[0] in ("body", "query", "path"):
        place = place[1:]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")
    cause = "unknown field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    return f"{field or 'body'}: {cause.removesuffix('.')}."


def _methods_at(scope: Scope) -> set[str]:
    routes = (route for route in scope["app"].routes if isinstance(route, Route))
    return {method for route in routes if route.path_regex.match(scope["path"]) for method in route.methods or ()}


def problem_for(error: Exception, scope: Scope) -> Response:
    match error:
        case RequestValidationError() | ValidationError():
            faults = error.errors()
            more = f" And {len(faults) - _FAULTS_NAMED} more." if len(faults) > _FAULTS_NAMED else ""
            return problem(422, " ".join(map(_describe, faults[:_FAULTS_NAMED])) + more)
        case HTTPException(status_code=404):
            return problem(404, f"There is no route {scope['path']}. /docs lists the routes.")
        case HTTPException(status_code=405):
            allowed = ", ".join(sorted(_methods_at(scope))) or "GET"
            return problem(405, f"This route takes {allowed}, not {scope['method']}.", {"Allow": allowed})
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
    for kind, status in STATUS_OF.items():
        if isinstance(error, kind):
            return problem(status, str(error))
    structlog.get_logger().error("request failed", exc_info=error)
    return problem(500, f"The service failed. Its log has the cause, under request {REQUEST_ID.get()}.")
