"""Requests that arrive at random at a steady rate, whether or not earlier ones have been answered.

wrk waits for an answer before it asks again, so a server that stalls is spared the requests that would queue up.
"""

import gc
import json
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from select import select
from time import perf_counter

import httptools
import numpy as np

from benchmarks.load import Call
from tests.servers import Server, bearer
from transrec.core.arrays import Floats
from transrec.core.settings import Settings

_CONNECTIONS = 64
_PATIENCE_SECONDS = 30


class _Connection:
    def __init__(self, link: socket.socket) -> None:
        self.link, self.fileno = link, link.fileno
        self.call: int | None = None
        self._parser = httptools.HttpResponseParser(self)

    def read(self) -> None:
        if not (received := self.link.recv(2**16)):
            raise ConnectionError("The server closed a connection.")
        self._parser.feed_data(received)
        if self.call is None and (status := self._parser.get_status_code()) != 200:
            raise ConnectionError(f"The server answered {status}.")

    def on_message_complete(self) -> None:
        self.call = None


def steady_load(server: Server, settings: Settings, calls: Sequence[Call], rate: float) -> Floats:
    """For each call, the milliseconds from when it was due until its answer. A wait for a connection counts."""
    requests, took = [_request(call, settings) for call in calls], np.zeros(len(calls))
    with ExitStack() as stack:
        links = (stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(_CONNECTIONS))
        idle, busy, sent = list(map(_Connection, links)), list[_Connection](), 0
        gc.disable()
        stack.callback(gc.enable)
        due = (perf_counter() + 0.1 + np.random.default_rng(0).exponential(1 / rate, len(calls)).cumsum()).tolist()
        while busy or sent < len(calls):
            wait = due[sent] - perf_counter() if idle and sent < len(calls) else _PATIENCE_SECONDS
            if wait <= 0:
                busy.append(connection := idle.pop(0))
                connection.call, sent = sent, sent + 1
                connection.link.sendall(requests[connection.call])
                continue
            ready = select(busy, [], [], wait)[0]
            if not ready and wait == _PATIENCE_SECONDS:
                raise TimeoutError("The server stopped answering.")
            for connection in ready:
                call = connection.call
                connection.read()
                if connection.call is None:
                    took[call] = 1000 * (perf_counter() - due[call])
                    busy.remove(connection)
                    idle.append(connection)
    return took


def _request(call: Call, settings: Settings) -> bytes:
    method, path, body = ("GET", call, "") if isinstance(call, str) else ("POST", call[0], json.dumps(call[1]))
    headers = {"Host": "127.0.0.1"} | bearer(settings.admin_key)
    if body:
        headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
    lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    return "\r\n".join(lines).encode()
