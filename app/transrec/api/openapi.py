"""Adds to the OpenAPI document what every route has in common: its key and its errors."""

from typing import Any

from fastapi import FastAPI

from transrec.api.access import Role
from transrec.api.problems import MEDIA_TYPE, Problem
from transrec.api.routing import Route

DESCRIPTION = """Personal top-N lists from an event log, each with an explanation that adds up.

`transrec keys` prints the two keys. Percent-encode an id in a path. Every error is `application/problem+json`."""

_SCHEMES = {
    "apiKey": "Gets lists, explanations, ratings and metrics, and posts events. Optional on loopback unless set.",
    "adminKey": "May call every route.",
}
_SCHEMES_OF = {Role.ANYONE: [], Role.API: ["apiKey", "adminKey"], Role.ADMIN: ["adminKey"]}
_ERRORS = {
    "401": "The key is missing or wrong.",
    "403": "This route needs the admin key.",
    "422": "The request is malformed, or past a limit.",
    "4XX": "What it names is unknown (404), in conflict (409) or gone (410), or its body is refused (413, 415).",
    "503": "The database cannot answer now. Try again after `Retry-After` seconds.",
}
_IMPOSSIBLE = {Role.ANYONE: {"401", "403"}, Role.API: {"403"}, Role.ADMIN: set()}


def document_keys_and_errors(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document.setdefault("components", {})
        components["securitySchemes"] = {
            name: {"type": "http", "scheme": "bearer", "description": text} for name, text in _SCHEMES.items()
        }
        schemas = components.setdefault("schemas", {})
        schemas["Problem"] = Problem.model_json_schema()
        for unused in ("HTTPValidationError", "ValidationError"):
            schemas.pop(unused, None)
        for route in app.routes:
            if isinstance(route, Route) and route.include_in_schema:
                for method in route.methods or ():
                    _complete(document["paths"][route.path_format][method.lower()], route.role)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _complete(operation: dict[str, Any], role: Role) -> None:
    operation["security"] = [{name: []} for name in _SCHEMES_OF[role]]
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for status, meaning in _ERRORS.items():
        if status not in _IMPOSSIBLE[role]:
            operation["responses"][status] = {"description": meaning, "content": content}
