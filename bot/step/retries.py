"""Applies the retry policy to several things that fail apart from each other."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeVar

from bot.lifecycle.retry import Retry, after_failure
from bot.step.errors import failure_of

K = TypeVar("K", bound=Hashable)


class Retries(dict[K, Retry]):
    """The retry of each thing whose last attempt failed."""

    def is_due(self, key: K, now: float) -> bool:
        return key not in self or self[key].is_due(now)

    def note(self, key: K, error: Exception | None, now: float) -> None:
        """Record how an attempt ended."""
        if error is None:
            self.pop(key, None)
        else:
            self[key] = after_failure(self.get(key), failure_of(error), now)
