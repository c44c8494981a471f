"""Many requests, one commit."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from transrec.core.errors import InvalidInput, Unavailable
from transrec.core.events import MAX_BATCH, Added, Event
from transrec.store.events import Events, Request

MAX_WAITING_EVENTS = 20 * MAX_BATCH
MAX_GROUP_EVENTS = 5 * MAX_BATCH
"""Events of one commit share the pages that it writes. With more, other writers would wait too long for their turn."""

_RETURN_SECONDS = 0.003
_PREPARE_WAIT_SECONDS = 1
_Request = tuple[Request, asyncio.Future[Added]]


class GroupCommit:
    """Requests that arrive during one commit share the next. One that finds the writer idle goes at once."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._waiting: deque[_Request] = deque()
        self._waiting_events = 0
        self._writer: asyncio.Task[None] | None = None
        self._arrived = asyncio.Event()
        self._preparing = asyncio.Lock()

    async def add(self, batch: Sequence[Event]) -> Added:
        """Returns once the events are durable."""
        if self._waiting_events + len(batch) > MAX_WAITING_EVENTS:
            raise Unavailable("Events are arriving faster than the database stores them. Try again shortly.")
        self._waiting_events += len(batch)
        try:
            request = await self._prepare(batch) if self._events.gains_by_preparing(batch) else batch
        except BaseException:
            self._waiting_events -= len(batch)
            raise
        answer: asyncio.Future[Added] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        self._arrived.set()
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return await answer

    async def _prepare(self, batch: Sequence[Event]) -> Request:
        """One at a time, so as to leave threads for lists. If the database hangs, none waits for many to fail."""
        try:
            await asyncio.wait_for(self._preparing.acquire(), _PREPARE_WAIT_SECONDS)
        except TimeoutError:
            return batch
        try:
            return await asyncio.to_thread(self._events.prepare, batch)
        finally:
            self._preparing.release()

    async def _write_all(self) -> None:
        while self._waiting:
            group, size = [], 0
            while self._waiting and size < MAX_GROUP_EVENTS:
                group.append(self._waiting.popleft())
                size += len(group[-1][0])
            self._waiting_events -= size
            await self._write(group)
            await self._await_return(len(self._waiting) + len(group))

    async def _await_return(self, callers: int) -> None:
        """A commit costs as much as twenty requests, so give those just answered a moment to join the next."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_RETURN_SECONDS):
                while len(self._waiting) < callers:
                    self._arrived.clear()
                    await self._arrived.wait()

    async def _write(self, group: list[_Request]) -> None:
        try:
            counts = await asyncio.to_thread(self._events.add_together, [batch for batch, _ in group])
        except Exception as error:
            if isinstance(error, InvalidInput) and len(group) > 1:  # One request's fault must not fail the rest.
                for request in group:
                    await self._write([request])
                return
            if isinstance(error, Unavailable):  # Those behind would each wait as long, for the same answer.
                group += self._waiting
                self._waiting_events -= sum(len(batch) for batch, _ in self._waiting)
                self._waiting.clear()
            for _, answer in group:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for (_, answer), added in zip(group, counts, strict=True):
                if not answer.done():
                    answer.set_result(added)
