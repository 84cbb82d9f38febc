"""Trouble that lasts for hours: each kind, how it begins and ends, and what the bot then owes."""

import math
import re
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bot.store.operator import Operator

MINUTE, HOUR, DAY = 60, 3600, 86400
REQUESTS_PER_HOUR, WRITES_PER_MINUTE, WRITES_PER_HOUR = 5000, 80, 500  # GitHub's own limits
# What three PRs may cost in an hour of trouble, so that other repositories can still work.
MAX_REQUESTS, MAX_WRITES = 1500, 150
UNANSWERED = "refused to (land|merge|move).*(502|server error)"
LANDING = r"^PUT .*/merge$|^git push \S+ refs/heads/(main|release/1|winter)$"


@dataclass(frozen=True)
class Trouble:
    """`lasts` gives an async context manager for a scenario, which yields whether it was felt."""

    lasts: Any
    cause: str | None  # what a waiting PR must show; None if no comment can be relied on
    may_fail: str | None = None  # a sound PR may be turned away, if it is with these words
    setting: dict = field(default_factory=dict)  # one in which the bot meets this trouble
    hours: int | None = None  # if its length is fixed


def real_limits(faults):
    faults.rate_limit(REQUESTS_PER_HOUR)
    faults.write_limit(WRITES_PER_MINUTE, WRITES_PER_HOUR)


@contextmanager
def _refusals(play):
    """Yields a function that tells whether GitHub has turned the bot away."""
    requests, first = play.github.requests, len(play.github.requests)
    yield lambda: any(request["status"] in (401, 403) for request in requests[first:])


@asynccontextmanager
async def _outage(pattern, play):
    fault = play.github.faults.fail(pattern, times=math.inf)
    yield lambda: bool(fault.hits)
    fault.release()


@asynccontextmanager
async def _lost_permission(name, level, play):
    before = play.github.world.app.permissions[name]
    play.github.set_permissions(**{name: level})
    yield lambda: True
    play.github.set_permissions(**{name: before})


@asynccontextmanager
async def _spent_quota(left, play):
    play.github.faults.rate_limit(left)
    yield lambda: True
    real_limits(play.github.faults)


@asynccontextmanager
async def _spent_writes(left, play):
    """Something else has used the installation's writes, so the bot's own count is too low."""
    faults = play.github.faults
    faults.write_limit(None, WRITES_PER_HOUR)
    for _ in range(WRITES_PER_HOUR - left):
        faults.spend_write(play.github.installation().id)
    with _refusals(play) as was_refused:
        yield was_refused
    real_limits(faults)


@asynccontextmanager
async def _wrong_clock(seconds, play):
    play.bot.skew = seconds
    yield lambda: True
    play.bot.skew = 0


@asynccontextmanager
async def _pause(until, play):
    async def order(name, *arguments):
        async with play.bot.session() as db:
            await getattr(Operator(db, play.repo.repo.id, "olga", clock.now), name)(*arguments)

    clock, began = play.bot.clock, play.github.world.next_id()
    await order("pause", None, "release week", until and clock.now + until)
    yield lambda: True
    play.pauses.append(range(began, play.github.world.next_id()))
    if not until:
        await order("resume", None)


def _fails(pattern, cause="502", may_fail=None, **setting):
    return Trouble(partial(_outage, pattern), cause, may_fail, setting)


def _loses(name, level=None, cause="permission"):
    return Trouble(partial(_lost_permission, name, level), cause, "permission|denied")


OUTAGES = {
    "everything": _fails(".", cause=None),
    "tokens": _fails("^POST /app/installations/", cause=None),
    "the App": _fails("^GET /app(/|$)", cause=None),
    "the installation": _fails("^GET /installation/"),
    "new comments": _fails("^POST .*/comments$", cause=None),
    "comment edits": _fails("^PATCH .*/comments/", cause=None),
    "comment lists": _fails("^GET .*/comments", cause=None),
    "check runs": _fails("^(POST|PATCH) .*/check-runs"),
    "activity": _fails("^GET .*/activity"),
    "protection": _fails("^GET .*/protection"),
    "rules": _fails("^GET .*/rules/branches/"),
    "rulesets": _fails("^GET .*/rulesets/", rules="reviews"),
    "rights": _fails("^GET .*/permission"),
    "PR lists": _fails("^GET .*/(pulls|issues|compare)(?!.*/comments)", shape="chain"),
    "new PRs": _fails("^POST .*/pulls$", trigger="pull_request"),
    "PR edits": _fails(r"^PATCH .*/pulls/\d+$", shape="chain"),
    "updates": _fails("^PUT .*/update-branch$", rules="strict", land="api", shape="plain"),
    "landings": _fails(LANDING, may_fail=UNANSWERED),
    "fetches": _fails("^git fetch "),
    "pushes": _fails("^git connect ", may_fail=UNANSWERED),
    "candidates": _fails(r"^git push \S+ refs/heads/trunkline/"),
    "branch deletions": _fails(r"^git push \S+ delete "),
    "GraphQL": _fails("^graphql "),
    **{
        name: _fails(f"^graphql {name}$")
        for name in ("PullRequest", "CommitChecks", "Sweep", "AfterLanding", "Stirrings")
    },
    "BranchUse": _fails("^graphql BranchUse$", shape="chain"),
}
PERMISSIONS = {
    **{f"no {it}": _loses(it) for it in ("checks", "statuses", "contents", "administration")},
    "no pull_requests": _loses("pull_requests"),
    **{f"read-only {it}": _loses(it, "read") for it in ("checks", "contents", "pull_requests")},
}
LIMITS = {
    **{f"{n} requests": Trouble(partial(_spent_quota, n), None, hours=1) for n in (0, 12)},
    **{f"{n} writes": Trouble(partial(_spent_writes, n), None, hours=1) for n in (0, 4)},
}
# GitHub gives no token to a bot whose clock is wrong, so that bot may be unable to say anything.
CLOCKS = {
    f"clock {name}": Trouble(partial(_wrong_clock, seconds), None)
    for name, seconds in {"+20m": 1200, "+4d": 4 * DAY, "-20m": -1200, "-1d": -DAY}.items()
}
PAUSES = {
    "pause": Trouble(partial(_pause, None), "paused"),
    "long pause": Trouble(partial(_pause, None), "paused", hours=96),
    "long pause that runs out": Trouble(partial(_pause, 96 * HOUR), "paused", hours=96),
}
TROUBLES = OUTAGES | PERMISSIONS | LIMITS | CLOCKS | PAUSES
# The queue may be held by what people did, and then that is the reason to show.
OTHER_HOLDS = "approving review|Merges are held|the queue is holding"


def steps(hours, closely):
    """For each stretch of at most an hour that is measured, the seconds between the bot's turns.

    Zero hours stands for two minutes. Turns are costly, so only the last hour may be watched
    `closely`, which is often enough to show a bot that asks too often.
    """
    opening = [3, 7, 20, 30, 30, 30]
    if not hours:
        return [opening]
    stretches = [[*opening, 120, 360, 600, 1200, 1140]] + [[HOUR / 2] * 2] * min(hours - 1, 2)
    if hours > 3:
        stretches += [[(hours - 4) * HOUR / 4]] * 4 + [[HOUR / 2] * 2]
    if closely:
        last = stretches.pop()
        stretches.append([15] * int(sum(last) / 15))
    return stretches


def in_the_dark(trouble, waiting):
    """The status comments that show no reason, though CI has long had nothing left to do."""
    if trouble.cause is None:
        return []
    told = [body for body in waiting if re.search(f"{trouble.cause}|{OTHER_HOLDS}", _prose(body))]
    # It is reason enough to stand in line behind a PR that has been told.
    return [it for it in waiting if it not in told and not (told and "in the queue." in it)]


def _prose(body):
    """Without the links, markers and commit ids, any of which may hold the digits of a status."""
    return re.sub(r"<!--.*?-->|\(http.*?\)|`[0-9a-f]{7}`", "", body)
