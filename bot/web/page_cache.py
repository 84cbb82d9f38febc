"""Caches and throttles pages, since the port is public and the same process lands PRs."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass

from aiohttp import web
from cachetools import TTLCache

from bot.facts import Clock

FRESH_SECONDS = 2
KEPT_BYTES = 16 * 1024 * 1024
MAX_WAITING = 16  # different pages
SHARE = 0.2  # of the time, at most, goes on making pages
BURST_SECONDS = 1  # of work may be done at once after a rest


@dataclass(frozen=True, slots=True)
class Page:
    body: bytes
    status: int = 200
    content_type: str = "text/html; charset=utf-8"

    def response(self, headers: dict[str, str]) -> web.Response:
        headers = headers | {"Content-Type": self.content_type}
        return web.Response(body=self.body, status=self.status, headers=headers)


class PageCache:
    """Makes one page at a time, for one audience, and hands out copies for a moment."""

    def __init__(self, clock: Clock) -> None:
        self._copies: TTLCache[Hashable, Page] = TTLCache(
            KEPT_BYTES, FRESH_SECONDS, clock, lambda page: min(len(page.body), KEPT_BYTES)
        )
        self._turn = asyncio.Lock()
        self._making: dict[Hashable, asyncio.Task[Page]] = {}
        self._rested_at = -float("inf")

    async def get(self, key: Hashable, make: Callable[[], Awaitable[Page]]) -> Page:
        if page := self._copies.get(key):
            return page
        if key not in self._making:
            if len(self._making) >= MAX_WAITING:
                raise web.HTTPServiceUnavailable(
                    text="Too many pages are being asked for. Try again in a moment.\n",
                    headers={"Retry-After": str(FRESH_SECONDS)},
                )
            self._making[key] = asyncio.create_task(self._make(key, make))
        return await self._making[key]

    async def _make(self, key: Hashable, make: Callable[[], Awaitable[Page]]) -> Page:
        try:
            async with self._turn:
                page = self._copies[key] = await self._in_its_time(make)
                return page
        finally:
            del self._making[key]

    async def _in_its_time(self, make: Callable[[], Awaitable[Page]]) -> Page:
        await asyncio.sleep(max(0, self._rested_at - time.monotonic()))
        began = time.monotonic()
        try:
            return await make()
        finally:
            since = max(self._rested_at, began - BURST_SECONDS / SHARE)
            self._rested_at = since + (time.monotonic() - began) / SHARE
