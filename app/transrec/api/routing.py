"""The router that every resource uses. Before a route reads its request, it checks the key, then the request's form.

router = Router(Role.ADMIN, tags=["Jobs"])
"""

from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote, unquote_plus

from fastapi import APIRouter, Depends, Request, Response, params
from fastapi._compat.shared import field_annotation_is_sequence
from fastapi.dependencies.utils import get_flat_params
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope, Send

from transrec.api.access import Role
from transrec.core.errors import InvalidInput

MAX_BODY_BYTES = 16 * 2**20
_TOO_LARGE = f"body: larger than {MAX_BODY_BYTES // 2**20} MiB. Send it in several requests."

Handler = TypeVar("Handler", bound=Callable[[Request], Awaitable[Response]])


class _NoFields(BaseModel, extra="forbid"):
    pass


class Route(APIRoute):
    role: Role

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        if method not in (self.methods or ()):
            raise HTTPException(405)
        scope["app"].state.access.require(self.role, scope)
        if scope["query_string"]:
            self._check_query(scope["query_string"].decode("latin-1"))
        if "%" in scope["path"]:
            scope["path_params"] = {name: _decode(name, text) for name, text in scope["path_params"].items()}
        if method != "GET":
            receive = _json_within_limit(Headers(scope=scope), receive)
            if self.body_field is None and (body := await Request(scope, receive).body()):
                _NoFields.model_validate_json(body)
        await self.answer(scope, receive, send)

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)

    @cached_property
    def _repeatable(self) -> dict[str, bool]:
        """The query parameters, and whether each takes several values."""
        return {
            field.alias: field_annotation_is_sequence(field.field_info.annotation)
            for field in get_flat_params(self.dependant)
            if getattr(field.field_info, "in_", params.ParamTypes.query) is params.ParamTypes.query
        }

    def _check_query(self, query: str) -> None:
        known, given = self._repeatable, set()
        for pair in filter(None, query.split("&")):
            name = pair.partition("=")[0]
            if name not in known and (name := unquote_plus(name)) not in known:
                choices = ", ".join(get_close_matches(name[:100], known, n=1) or known)
                advice = f"Try {choices}" if choices else "This route takes none"
                raise InvalidInput(f"{name[:100]}: unknown query parameter. {advice}.")
            if name in given and not known[name]:
                raise InvalidInput(f"{name}: given more than once. Give it one value.")
            given.add(name)


class BareRoute(Route):
    """Hands its function the request as it came, which saves FastAPI's parsing on a hot path."""

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)


class Router(APIRouter):
    def __init__(self, role: Role, **options: Any) -> None:
        super().__init__(route_class=Route, strict_content_type=False, **options)
        self.role = role

    def add_api_route(self, *arguments: Any, **options: Any) -> None:
        super().add_api_route(*arguments, **options)
        route = self.routes[-1]
        assert isinstance(route, Route)
        route.role = self.role

    def bare(
        self, method: str, path: str, takes: Callable[..., object], **options: Any
    ) -> Callable[[Handler], Handler]:
        """Add a BareRoute. `takes` is never called: its signature documents the parameters and the body."""

        def add(handler: Handler) -> Handler:
            self.add_api_route(
                path,
                handler,
                methods=[method],
                dependencies=[Depends(takes)],
                route_class_override=BareRoute,
                **options,
            )
            return handler

        return add


class Dispatcher:
    """Routes on the raw path, so that an id may hold a slash. A bare route is called with nothing in between."""

    def __init__(self, router: APIRouter) -> None:
        self._bare = [route for route in router.routes if isinstance(route, BareRoute)]
        self._router = AsyncExitStackMiddleware(router)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = path = scope["raw_path"].decode("latin-1")
            for route in self._bare:
                if scope["method"] in (route.methods or ()) and (found := route.path_regex.match(path)):
                    scope["route"], scope["path_params"] = route, found.groupdict()
                    return await route.handle(scope, receive, send)
        return await self._router(scope, receive, send)


def _decode(name: str, text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise InvalidInput(f"{name}: not percent-encoded UTF-8.") from None


def _json_within_limit(headers: Headers, receive: Receive) -> Receive:
    declared = int(headers.get("content-length", 0))
    if declared > MAX_BODY_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    if declared and "json" not in headers.get("content-type", "json").lower():
        raise HTTPException(415, "Content-Type: the body must be sent as application/json.")
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting
