"""What happens around every request: an id, a timing, a log line, and a problem for any error."""

import re
from functools import cache
from os import urandom
from time import perf_counter

import structlog
from prometheus_client import Histogram
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from transrec.api.problems import problem_for
from transrec.core.logs import REQUEST_ID
from transrec.core.monitoring import REQUEST_SECONDS

SLOW_SECONDS = 1.0
_USABLE_ID = re.compile(rb"[\w.:=-]{1,128}")

log = structlog.get_logger()


class Observer:
    def __init__(self, app: ASGIApp, log_every_request: bool) -> None:
        self.app = app
        self.log_every_request = log_every_request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start, status, request_id = perf_counter(), 0, _request_id(scope)
        REQUEST_ID.set(request_id.decode())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except ClientDisconnect:
            return
        except Exception as error:
            if status:  # too late to say so: the server drops the connection
                raise
            await problem_for(error, scope)(scope, receive, send_with_id)
        seconds = perf_counter() - start
        # The route's pattern, never the path: ids would make the labels endless and put personal data in the log.
        route = f"{scope['method']} {scope['route'].path}" if "route" in scope and status != 405 else "unmatched"
        _series(route, status).observe(seconds)
        if status >= 400 or seconds > SLOW_SECONDS or self.log_every_request:
            write = log.warning if status >= 500 else log.info
            write("request", route=route, status=status, ms=round(1000 * seconds, 2))


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _USABLE_ID.fullmatch(value):
            return value
    return urandom(8).hex().encode()


@cache
def _series(route: str, status: int) -> Histogram:
    return REQUEST_SECONDS.labels(route, status)
