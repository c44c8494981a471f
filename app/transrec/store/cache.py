"""Finished answers, in this process and, where one is configured, in Redis for the other workers.

A key must name everything that its answer depends on. Nothing is ever invalidated, so a Redis that was down for a
write, or comes back with old data, has nothing stale to give.
"""

import asyncio
from contextlib import suppress
from hashlib import blake2b
from time import monotonic

import structlog
from cachetools import LRUCache
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from transrec.core.batching import Batcher
from transrec.core.errors import InvalidInput
from transrec.core.monitoring import CACHE_ERRORS, CACHE_HITS, CACHE_MISSES
from transrec.core.settings import Settings

LOCAL_BYTES = 32 * 2**20
LARGEST_ANSWER = 256 * 2**10
REDIS_KEEPS_SECONDS = 600
REDIS_WAIT_SECONDS = 0.25
REDIS_REST_SECONDS = 5
"""After a failure Redis is left alone for this long, so that one that hangs slows few requests."""
_WRITE_DELAY_SECONDS = 0.05
_BYTES_AN_ENTRY = 300
_SEAL_BYTES = 8
_STORE_ALL = "for i, key in ipairs(KEYS) do redis.call('SET', key, ARGV[i + 1], 'EX', ARGV[1]) end"

log = structlog.get_logger()


class Cache:
    def __init__(self, settings: Settings) -> None:
        self._local: LRUCache[bytes, bytes] = LRUCache(LOCAL_BYTES, lambda answer: len(answer) + _BYTES_AN_ENTRY)
        self._shared = _Shared(settings.redis_url.get_secret_value()) if settings.redis_url else None

    async def get(self, question: bytes) -> tuple[bytes, bytes | None]:
        """The key to put an answer under, and the answer if there is one."""
        key = b"transrec:" + blake2b(question, digest_size=20).digest()
        answer = self._local.get(key)
        if answer is None and self._shared and self._shared.usable and (answer := await self._shared.get(key)):
            self._local[key] = answer
        (CACHE_MISSES if answer is None else CACHE_HITS).inc()
        return key, answer

    def put(self, key: bytes, answer: bytes) -> None:
        if len(answer) <= LARGEST_ANSWER:
            self._local[key] = answer
            if self._shared and self._shared.usable:
                self._shared.put(key, answer)

    async def close(self) -> None:
        if self._shared:
            await self._shared.close()


class _Shared:
    def __init__(self, url: str) -> None:
        try:
            self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 1), socket_timeout=None)
        except ValueError:
            raise InvalidInput("TRANSREC_REDIS_URL: give a URL such as redis://localhost:6379/0.") from None
        self._resting_until = 0.0
        self._unwritten: dict[bytes, bytes] = {}
        self._writing: asyncio.Task[None] | None = None
        self.get = Batcher(self._read).get

    @property
    def usable(self) -> bool:
        return monotonic() >= self._resting_until

    def put(self, key: bytes, answer: bytes) -> None:
        self._unwritten[key] = _seal(key, answer) + answer
        if self._writing is None:
            self._writing = asyncio.create_task(self._write())

    async def close(self) -> None:
        if self._writing:
            await self._writing
        with suppress(RedisError, OSError):
            await self._redis.aclose()

    async def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        entries = await self._command("MGET", *keys) or [None] * len(keys)
        return {
            key: entry[_SEAL_BYTES:]
            for key, entry in zip(keys, entries, strict=True)
            if entry and entry[:_SEAL_BYTES] == _seal(key, entry[_SEAL_BYTES:])
        }

    async def _write(self) -> None:
        while self._unwritten:
            await asyncio.sleep(_WRITE_DELAY_SECONDS)
            entries, self._unwritten = self._unwritten, {}
            # One script call costs this process far less than a pipeline of as many commands.
            await self._command("EVAL", _STORE_ALL, len(entries), *entries, REDIS_KEEPS_SECONDS, *entries.values())
        self._writing = None

    async def _command(self, *words: object) -> list[bytes | None] | None:
        if not self.usable:
            return None
        try:
            async with asyncio.timeout(REDIS_WAIT_SECONDS):
                return await self._redis.execute_command(*words)
        except (RedisError, OSError) as error:  # a timeout is an OSError
            self._resting_until = monotonic() + REDIS_REST_SECONDS
            CACHE_ERRORS.inc()
            log.warning("Redis failed. Lists go on without it.", error=type(error).__name__)
            return None


def _seal(key: bytes, answer: bytes) -> bytes:
    """Shows that an entry is whole, and the one written under its key."""
    return blake2b(answer, digest_size=_SEAL_BYTES, key=key).digest()
