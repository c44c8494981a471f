"""Many requests, one commit."""

import asyncio
from collections import deque
from collections.abc import Sequence

from transrec.core.errors import InvalidInput, Unavailable
from transrec.core.events import MAX_BATCH, Added, Event
from transrec.store.events import Events

MAX_WAITING_EVENTS = 20 * MAX_BATCH

_LOOP_TURNS = 4  # enough to send the answers, read the next requests and check them
_Request = tuple[Sequence[Event], asyncio.Future[Added]]


class GroupCommit:
    """Requests that arrive during one commit share the next. None waits for company."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._waiting: deque[_Request] = deque()
        self._waiting_events = 0
        self._writer: asyncio.Task[None] | None = None

    async def add(self, batch: Sequence[Event]) -> Added:
        """Returns once the events are durable."""
        if self._waiting_events + len(batch) > MAX_WAITING_EVENTS:
            raise Unavailable("Events are arriving faster than the database stores them. Try again shortly.")
        answer: asyncio.Future[Added] = asyncio.get_running_loop().create_future()
        self._waiting.append((batch, answer))
        self._waiting_events += len(batch)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write_all())
        return await answer

    async def _write_all(self) -> None:
        while self._waiting:
            group, size = [], 0
            while self._waiting and size < MAX_BATCH:
                group.append(self._waiting.popleft())
                size += len(group[-1][0])
            self._waiting_events -= size
            await self._write(group)
            # A commit costs as much as ten requests, so first let in those that the loop already has. It never idles.
            for _ in range(_LOOP_TURNS):
                await asyncio.sleep(0)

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
                self._waiting.clear()
                self._waiting_events = 0
            for _, answer in group:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for (_, answer), added in zip(group, counts, strict=True):
                if not answer.done():
                    answer.set_result(added)
