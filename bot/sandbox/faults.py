"""Failures, delays, limits and lags that a test can switch on. All are off at first."""

import asyncio
import re
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

from bot.sandbox.errors import ApiError

When = Literal["before", "after"]
Lag = Literal[
    "new_ref",
    "pull_ref",
    "mergeable",
    "test_merge",
    "activity",
    "pull_open",
    "base_modified",
    "async_merge",
]
Spoil = Literal["forbidden", "failing", "null", "absent"]
WRITE = r"^(POST|PUT|PATCH|DELETE) /(?!app/)|^git push "


@dataclass(eq=False)
class Fault:
    pattern: str
    when: When
    times: float
    skip: int
    error: ApiError | None  # None holds the request instead
    hits: list[str] = field(default_factory=list)
    _reached: asyncio.Event = field(default_factory=asyncio.Event)
    _released: asyncio.Event = field(default_factory=asyncio.Event)

    async def reached(self) -> str:
        """Wait for the first request that this fault catches."""
        await self._reached.wait()
        return self.hits[0]

    def release(self, status: int | None = None) -> None:
        """End the fault. Held requests go on or, given a status, are answered with it."""
        self.times = 0
        if status:
            self.error = ApiError(status, "Server Error")
        self._released.set()

    async def meet(self, request: str, when: When) -> None:
        if when != self.when or self.times <= 0 or not re.search(self.pattern, request):
            return
        if self.skip:
            self.skip -= 1
            return
        self.times -= 1
        self.hits.append(request)
        self._reached.set()
        if not self.error:
            await self._released.wait()
        if self.error:
            raise self.error


class Faults:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.latency = 0.0
        self.lags: set[Lag] = set()
        self.unseen_refs: set[tuple[int, str]] = set()
        self.unseen_activity: set[int] = set()
        self.spoiled: dict[str, Spoil] = {}  # by `Type.field`
        self.mergeability_seconds = 0.0
        self._clock = clock
        self._throttled = "", 0.0  # a pattern, and until when
        self._faults: list[Fault] = []
        self._late: list[Callable[[], None]] = []
        self.rate_limit(None)
        self.write_limit(None, None)

    def fail(
        self,
        pattern: str,
        status: int = 502,
        *,
        when: When = "before",
        times: float = 1,
        skip: int = 0,
        message: str = "Server Error",
        headers: dict[str, str] | None = None,
    ) -> Fault:
        """Answer the bot's matching requests with an error, before or after they take effect."""
        self._faults.append(Fault(pattern, when, times, skip, ApiError(status, message, headers)))
        return self._faults[-1]

    def hold(self, pattern: str, *, when: When = "before", skip: int = 0) -> Fault:
        """Keep the bot's next matching request waiting until `release`."""
        self._faults.append(Fault(pattern, when, 1, skip, None))
        return self._faults[-1]

    def spoil(self, how: Spoil, *fields: str) -> None:
        """Spoil GraphQL fields for the bot. Each is named like `PullRequest.headRepository`."""
        self.spoiled |= dict.fromkeys(fields, how)

    def throttle(self, seconds: float, pattern: str = "/(comments|pulls|issues|reviews)$") -> None:
        """For this long, refuse the bot's matching POSTs as submitted too quickly."""
        self._throttled = f"^POST .*(?:{pattern})", self._clock() + seconds

    def clear(self) -> None:
        self.spoiled.clear()
        self.throttle(0)
        while self._faults:
            self._faults.pop().release()

    @asynccontextmanager
    async def around(self, request: str) -> AsyncIterator[None]:
        if self.latency and not request.startswith("git "):
            await asyncio.sleep(self.latency)
        for fault in list(self._faults):
            await fault.meet(request, "before")
        if self._clock() < self._throttled[1] and re.search(self._throttled[0], request):
            error = {"resource": "Issue", "code": "abuse", "field": "base"}
            errors = [error | {"message": "was submitted too quickly"}]
            raise ApiError(422, "Validation Failed", errors=errors)
        yield
        for fault in list(self._faults):
            await fault.meet(request, "after")

    def lag(self, *lags: Lag) -> None:
        self.lags.update(lags)

    def unless_lagging(self, lag: Lag, step: Callable[[], None]) -> None:
        if lag in self.lags:
            self._late.append(step)
        else:
            step()

    def catch_up(self) -> None:
        self.lags.clear()
        self.unseen_refs.clear()
        self.unseen_activity.clear()
        while self._late:
            self._late.pop(0)()

    def rate_limit(self, requests: int | None, seconds: int = 3600) -> None:
        """The primary limit: for each installation, and for REST and GraphQL apart."""
        self._quota, self._window = requests, seconds
        self._used: Counter[tuple[int, str]] = Counter()
        self._reset = int(self._clock()) + seconds

    def write_limit(self, per_minute: int | None = 80, per_hour: int | None = 500) -> None:
        """The secondary limit on creating content, which here counts every REST write."""
        self._write_limits = {60: per_minute, 3600: per_hour}
        self._writes: dict[int, deque[float]] = {}

    def spend(self, installation: int, resource: str, cost: int) -> dict[str, str]:
        """Count a request against the primary limit, and give the headers that report it."""
        if self._quota is None:
            return {}
        if self._clock() >= self._reset:
            self.rate_limit(self._quota, self._window)
        key = installation, resource
        spent = self._used[key] + cost > self._quota
        self._used[key] += 0 if spent else cost
        headers = {
            "x-ratelimit-limit": str(self._quota),
            "x-ratelimit-remaining": str(self._quota - self._used[key]),
            "x-ratelimit-used": str(self._used[key]),
            "x-ratelimit-reset": str(self._reset),
            "x-ratelimit-resource": resource,
        }
        if spent:
            message = f"API rate limit exceeded for installation ID {installation}."
            raise ApiError(403, message, headers)
        return headers

    def spend_write(self, installation: int) -> None:
        now = self._clock()
        writes = self._writes.setdefault(installation, deque(maxlen=100_000))
        for seconds, limit in self._write_limits.items():
            if limit and len(writes) >= limit and (wait := writes[-limit] + seconds - now) > 0:
                message = "You have exceeded a secondary rate limit. Please wait a few minutes."
                raise ApiError(403, message, {"retry-after": str(int(wait) + 1)})
        writes.append(now)
