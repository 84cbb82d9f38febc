"""Remembers answers that rarely change, for callers who say how fresh they must be."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

from cachetools import TTLCache

from bot.facts import Clock

T = TypeVar("T")
ANY_AGE = 0
MAX_SECONDS = 600


class Cache:
    def __init__(self, clock: Clock) -> None:
        self._marks = itertools.count(1)
        self._answers = TTLCache[Hashable, tuple[int, asyncio.Task[Any]]](4096, MAX_SECONDS, clock)

    def mark(self) -> int:
        """Pass this as `since` to accept only answers asked for from now on."""
        return next(self._marks)

    def forget(self, repo_id: int) -> None:
        """Drop each answer whose key names the repository: another replica may know better."""
        for key in [key for key in self._answers if isinstance(key, tuple) and repo_id in key]:
            self._answers.pop(key, None)

    async def get_or_load(
        self, key: Hashable, ask: Callable[[], Coroutine[Any, Any, T]], since: int = ANY_AGE
    ) -> T:
        asked, answer = self._answers.get(key, (0, None))
        if (
            answer is None
            or asked < since
            or (answer.done() and (answer.cancelled() or answer.exception()))
        ):
            answer = asyncio.create_task(ask())
            self._answers[key] = self.mark(), answer
        found: T = await answer
        return found
