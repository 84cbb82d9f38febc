"""One installation's allowance of requests. Nothing sleeps: callers are told when to return."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum

from cachetools import TTLCache

from bot.facts import Clock
from bot.github.breaker import Breaker
from bot.github.errors import Postponed
from bot.github.transport import Reply

SECONDARY_WAIT = 60  # seconds, doubled at each refusal in a row
LONGEST_WAIT = 960
TOO_QUICK = "submitted too quickly"
RATE_LIMITED = "GitHub's rate limit is used up"
THROTTLED = "GitHub is limiting how fast the App may create content"
RESERVE = 0.2  # of each limit, kept from a repository that has used more than all the others
EXPLAINING_RESERVE = 0.02  # of the primary limit, kept from reads so that PRs can be told
WRITES_PER_MERGE = 3  # a first reply, the merge, and its share of the candidates
MIN_ROUTINE_SHARE = 0.2  # however long the queues are
HOUR = 3600

Spent = tuple[float, int | None]  # when, and for which repository
# Enters a write, and gives the others that any replica has made. An exception withdraws it.
Ledger = Callable[[int | None, float], AbstractAsyncContextManager[list[Spent]]]


class Priority(Enum):
    """What a write is for. The value is how full a window of writes may be for it to go."""

    LANDING = 1.0
    ANSWER = 0.96  # to a command that starts no merge, such as `status` or `cancel`
    NOTICE = 0.9  # a merge's first reply, its failure, or word that writes are short
    PROGRESS = 0.8  # candidates, and whatever else moves a merge on
    RESULT = 0.65  # the edit that reports a landing
    ROUTINE = 0.5  # other edits, check runs and housekeeping


@dataclass(frozen=True, slots=True)
class Spender:
    """On whose account requests are made."""

    repo_id: int | None = None
    has_neighbours: bool = False  # other repositories of the same installation
    can_wait: bool = False


NOBODY = Spender()
spender = ContextVar("spender", default=NOBODY)


@dataclass
class _Quota:
    """One period of a primary limit."""

    reset: float
    is_short: bool = False
    is_nearly_spent: bool = False
    used: Counter[int | None] = field(default_factory=Counter)


class Budget:
    def __init__(
        self, clock: Clock, per_minute: int, per_hour: int, ledger: Ledger | None = None
    ) -> None:
        self._clock = clock
        self._windows = [
            (most, span) for most, span in ((per_minute, 60), (per_hour, HOUR)) if most
        ]
        self._per_hour = per_hour
        self._ledger = ledger
        self.breaker = Breaker(clock)
        # By repository, the PRs that wait for a reply or a landing.
        self.backlog = TTLCache[int, int](4096, HOUR, clock)
        self._writes: deque[Spent] = deque(maxlen=max(per_minute, per_hour))
        self._blocked_until: dict[str, float] = {}
        self._quotas: dict[str, _Quota] = {}
        self._next_wait = SECONDARY_WAIT
        self._throttles: dict[str, tuple[float, float]] = {}  # by kind of write: until, and length

    def check_request(self, resource: str, *, is_write: bool = False) -> None:
        """Raise if a rate limit forbids the request."""
        now, who = self._clock(), spender.get()
        until = max(self._blocked_until.get(resource, 0), self._blocked_until.get("all", 0))
        if now < until:
            raise Postponed(RATE_LIMITED, until)
        quota = self._quotas.get(resource)
        if quota is None or now >= quota.reset:
            return
        if quota.is_nearly_spent and resource == "core" and not is_write:
            raise Postponed(RATE_LIMITED, quota.reset)
        if quota.is_short and (who.can_wait or _is_greedy(who, quota.used)):
            raise Postponed("its share of GitHub's rate limit is used up", quota.reset)

    def check_write(self, priority: Priority) -> None:
        """Raise if what is left is kept for writes that matter more."""
        self.check_request("core", is_write=True)
        for most, span in self._windows:
            recent = self._recent(span)
            share = self._routine_share() if priority is Priority.ROUTINE else priority.value
            if _is_greedy(spender.get(), Counter(repo_id for _, repo_id in recent)):
                share *= 1 if priority is Priority.ROUTINE else 1 - RESERVE
            if len(recent) >= (allowed := max(1, int(most * share))):
                raise Postponed("the write budget is used up", recent[-allowed][0] + span)

    @property
    def is_short_of_writes(self) -> bool:
        """Whether routine writes will have to wait for longer than a minute, now or soon."""
        expected = len(self._recent(HOUR)) + sum(self.backlog.values())
        return 0 < self._per_hour * self._routine_share() <= expected

    def _recent(self, span: float) -> list[Spent]:
        since = self._clock() - span
        return [spent for spent in self._writes if spent[0] > since]

    def _routine_share(self) -> float:
        """A long queue needs most of the hour's writes, so few are spent on routine meanwhile."""
        if not self._per_hour:
            return Priority.ROUTINE.value
        needed = WRITES_PER_MERGE * sum(self.backlog.values()) / self._per_hour
        return min(max(MIN_ROUTINE_SHARE, Priority.PROGRESS.value - needed), Priority.ROUTINE.value)

    def check_throttle(self, kind: str) -> None:
        until, _ = self._throttles.get(kind, (0, 0))
        if self._clock() < until:
            raise Postponed(THROTTLED, until)

    def throttled(self, kind: str) -> Postponed:
        """Note that one kind of write is refused as too quick. Reads and other writes go on."""
        now, (until, wait) = self._clock(), self._throttles.get(kind, (0, 0))
        if now >= until:
            wait = min(2 * wait, LONGEST_WAIT) if wait and now < until + wait else SECONDARY_WAIT
            self._throttles[kind] = (until := now + wait), wait
        return Postponed(THROTTLED, until)

    async def spend_write(self, priority: Priority) -> None:
        self.check_write(priority)
        now, repo_id = self._clock(), spender.get().repo_id
        if self._ledger and self._windows:
            async with self._ledger(repo_id, now) as others:
                self._writes = deque(others, self._writes.maxlen)
                self.check_write(priority)
        self._writes.append((now, repo_id))

    def answered(self, resource: str, reply: Reply) -> None:
        """Note what an answer that was no refusal says about the primary limit."""
        # Reads go through even while GitHub still refuses writes, so one success proves little.
        if self._clock() > self._blocked_until.get("all", 0) + SECONDARY_WAIT:
            self._next_wait = SECONDARY_WAIT
        if not (limit := _number(reply, "x-ratelimit-limit")):
            return
        reset, quota = _number(reply, "x-ratelimit-reset"), self._quotas.get(resource)
        if quota is None or quota.reset != reset:
            quota = self._quotas[resource] = _Quota(reset)
        remaining = _number(reply, "x-ratelimit-remaining")
        quota.is_short = remaining <= limit * RESERVE
        quota.is_nearly_spent = remaining < int(limit * EXPLAINING_RESERVE)
        quota.used[spender.get().repo_id] += reply.status != 304

    def limited(self, resource: str, reply: Reply) -> Postponed:
        """Note a refusal for rate, so that nothing more is sent before its end."""
        now, asked = self._clock(), _number(reply, "retry-after")
        if reply.headers.get("x-ratelimit-remaining") == "0":
            until = max(now + max(1, asked), _number(reply, "x-ratelimit-reset"))
        else:
            resource, blocked = "all", self._blocked_until.get("all", 0)
            if asked or now < blocked:  # requests that were under way together count once
                until = max(blocked, now + asked)
            else:
                until = now + self._next_wait
                self._next_wait = min(2 * self._next_wait, LONGEST_WAIT)
        self._blocked_until[resource] = until
        return Postponed(RATE_LIMITED, until)


def is_rate_limited(reply: Reply) -> bool:
    return reply.status == 429 or (
        reply.status == 403
        and ("retry-after" in reply.headers or "rate limit" in reply.message.lower())
    )


def is_rate_error(error: Mapping[str, str]) -> bool:
    """Of an error in a GraphQL answer."""
    message = error.get("message", "").lower()
    return error.get("type") == "RATE_LIMITED" or "rate limit" in message or TOO_QUICK in message


def is_throttled(reply: Reply) -> bool:
    """GitHub can word its limit on creating content as a failed validation."""
    return reply.status == 422 and ("abuse" in reply.codes or TOO_QUICK in reply.message.lower())


def _is_greedy(who: Spender, used: Counter[int | None]) -> bool:
    return who.has_neighbours and 2 * used[who.repo_id] > used.total()


def _number(reply: Reply, header: str) -> int:
    text = reply.headers.get(header, "")
    return int(text) if text.isdecimal() else 0
