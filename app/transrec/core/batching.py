"""Many callers' look-ups in one round trip, without making any of them wait for company."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Batcher(Generic[Key, Value]):
    """Those who ask while a fetch is under way share the next. So an answer is never older than its question."""

    def __init__(self, fetch: Callable[[list[Key]], Awaitable[Mapping[Key, Value]]]) -> None:
        self._fetch = fetch
        self._waiting: list[tuple[Key, asyncio.Future[Value | None]]] = []
        self._task: asyncio.Task[None] | None = None

    def get(self, key: Key) -> Awaitable[Value | None]:
        loop = asyncio.get_running_loop()
        answer = loop.create_future()
        self._waiting.append((key, answer))
        if self._task is None:
            self._task = loop.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        try:
            while batch := self._waiting:
                self._waiting = []
                try:
                    found = await self._fetch(list({key for key, _ in batch}))
                except Exception as error:
                    # Those who came meanwhile fail too, rather than sit through a second timeout.
                    batch, self._waiting = batch + self._waiting, []
                    for _, answer in batch:
                        if not answer.done():
                            answer.set_exception(error)
                for key, answer in batch:
                    if not answer.done():
                        answer.set_result(found.get(key))
        finally:
            self._task = None
