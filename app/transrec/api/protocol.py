"""uvicorn's HTTP protocol, with one write for each answer, and a problem document for what is not HTTP."""

from asyncio import Transport, get_running_loop
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._gathering = _Gathering(transport)
        self.transport = cast(Transport, self._gathering)

    def eof_received(self) -> None:
        self._gathering.flush()  # the connection is about to close, and a caller that has stopped sending still reads

    def send_400_response(self, msg: str) -> None:
        """What cannot be parsed never reaches the app, and uvicorn's own answer is plain text."""
        from transrec.api.problems import problem

        reply = problem(400, "The request is not valid HTTP: check its headers, and keep the URL under 64 KiB.")
        headers = b"".join(b"%s: %s\r\n" % header for header in reply.raw_headers)
        self.transport.write(b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n%s\r\n%s" % (headers, reply.body))
        self.transport.close()


class _Gathering:
    """Sends what one turn of the loop writes together. Apart, head and body cost a packet and a wake-up each."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self._soon = transport, get_running_loop().call_soon
        self._parts: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._parts:
            self._soon(self.flush)
        self._parts.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        parts, self._parts = self._parts, []
        if parts and not self.is_closing():
            self._transport.write(b"".join(parts))
