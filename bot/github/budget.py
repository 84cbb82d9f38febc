"""One installation's allowance of requests. Nothing sleeps: callers are told when to return."""

from __future__ import annotations

from collections import deque

from bot.facts import Clock
from bot.github.errors import Unavailable
from bot.github.transport import Reply

SECONDARY_WAIT = 60


class Budget:
    def __init__(self, clock: Clock, per_minute: int, per_hour: int) -> None:
        self._clock = clock
        self._windows = [
            (most, span) for most, span in ((per_minute, 60), (per_hour, 3600)) if most
        ]
        self._writes: deque[float] = deque(maxlen=max(per_minute, per_hour))
        self._blocked_until: dict[str, float] = {}

    def check_read(self, resource: str) -> None:
        until = max(self._blocked_until.get(resource, 0), self._blocked_until.get("all", 0))
        if self._clock() < until:
            raise Unavailable("GitHub's rate limit is used up", until)

    def check_write(self, *, urgent: bool) -> None:
        """Writes that can wait get at most half of each window."""
        self.check_read("core")
        for most, span in self._windows:
            allowed = most if urgent else max(1, most // 2)
            if len(self._writes) >= allowed and self._clock() < self._writes[-allowed] + span:
                raise Unavailable("the write budget is used up", self._writes[-allowed] + span)

    def spend_write(self, *, urgent: bool) -> None:
        self.check_write(urgent=urgent)
        self._writes.append(self._clock())

    def limited(self, resource: str, reply: Reply) -> Unavailable:
        """Note a refusal for rate, so that nothing more is sent before its end."""
        now = self._clock()
        if reply.headers.get("x-ratelimit-remaining") == "0":
            until = max(now + 1, float(reply.headers.get("x-ratelimit-reset", 0)))
        else:
            resource, until = "all", now + float(reply.headers.get("retry-after", SECONDARY_WAIT))
        self._blocked_until[resource] = until
        return Unavailable("GitHub's rate limit is used up", until)


def is_rate_limited(reply: Reply) -> bool:
    return reply.status == 429 or (
        reply.status == 403
        and ("retry-after" in reply.headers or "rate limit" in reply.message.lower())
    )
