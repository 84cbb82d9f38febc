"""A circuit breaker: bounds what one kind of call can cost while it fails for many subjects.

A subject is what a call is about, such as one PR. Once several have failed with no success in
between, those that have failed share one retry, the rest of their repositories share a second,
and other repositories a third. So the cost does not grow with the number of PRs, and what is
broken does not keep a sound PR or repository waiting.
"""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from cachetools import TTLCache

from bot.facts import Clock
from bot.github.errors import Moved, Postponed, Unavailable
from bot.lifecycle.retry import MAX_DELAY, MIN_DELAY, Failure, Retry, after_failure

MIN_SUBJECTS = 3  # fewer are paced by their own retries
FORGET_AFTER = 10 * MAX_DELAY  # seconds with no failure

_OWNER = re.compile(r"^.*?/(repos/[^/]+/[^/]+|repositories/\d+)")
_NAME = re.compile(
    r"/(apps|branches|collaborators|compare|contents|labels|merge-async|orgs|refs?|users)/.*"
)
_ID = re.compile(r"/(\d+|[0-9a-f]{40})(?=/|$)")


def route(verb: str, url: str) -> str:
    """Name the kind of a REST call: its path, without the repository, ids and names."""
    path = _NAME.sub(r"/\1/*", _OWNER.sub("", urlsplit(url).path), count=1)
    return f"{verb} {_ID.sub('/*', path)}"


@dataclass
class _Outage:
    """The failures of one kind of call since its last success."""

    failures: Counter[str] = field(default_factory=Counter)  # by subject
    repositories: set[int | None] = field(default_factory=set)  # of those subjects
    retries: dict[str, Retry] = field(default_factory=dict)  # by group
    waiting: dict[str, float] = field(default_factory=dict)  # when each was last turned away
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def is_open(self) -> bool:
        return len(self.failures) >= MIN_SUBJECTS

    def _group(self, subject: str, repo_id: int | None) -> str:
        if subject in self.failures:
            return "failed"
        return "same repository" if repo_id in self.repositories else "other repository"

    def check(self, subject: str, repo_id: int | None, now: float) -> None:
        count = self.failures[subject]
        if (retry := self.retries.get(self._group(subject, repo_id))) is None:
            return
        if not retry.is_due(now):
            until = retry.at
        elif self.waiting.get(subject, 0) < retry.at and any(
            0 < self.failures[other] < count for other in self.waiting
        ):  # it yields once, or the first to ask would get every attempt
            until = now + MIN_DELAY
        else:
            self.waiting.pop(subject, None)
            return
        if count:
            self.waiting[subject] = now
        raise Postponed(retry.failure.cause, until)

    def add(self, subject: str, repo_id: int | None, failure: Failure, now: float) -> None:
        group = self._group(subject, repo_id)
        self.retries[group] = after_failure(self.retries.get(group), failure, now)
        self.repositories.add(repo_id)
        self.failures[subject] += 1


class Breaker:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._outages = TTLCache[str, _Outage](256, FORGET_AFTER, clock)

    @asynccontextmanager
    async def guard(
        self, kind: str, subject: str, repo_id: int | None = None
    ) -> AsyncIterator[None]:
        """Wrap one call. Raises `Postponed`, with the latest cause, if it is not its turn."""
        outage = self._outages.get(kind)
        # One at a time, so that calls made together all gain from the first success.
        async with outage.lock if outage and outage.is_open else nullcontext():
            if (outage := self._outages.get(kind)) and outage.is_open:
                outage.check(subject, repo_id, self._clock())
            try:
                yield
            except Unavailable as error:
                if not error.retry_at and not isinstance(error, Moved):
                    outage = self._outages[kind] = self._outages.get(kind) or _Outage()
                    outage.add(subject, repo_id, Failure(str(error)), self._clock())
                raise
            self._outages.pop(kind, None)
