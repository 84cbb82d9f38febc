"""How the queues have done lately: waits, throughput, CI spent, and flaky jobs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.store.queue_tables import Entry, Run
from bot.store.reports import Scope, each, names
from bot.store.timeline import last_run_before

DAY = 86_400
MAX_JOBS = 10


class Spread(Struct, frozen=True):
    """A distribution of times, in seconds."""

    median: float
    p90: float
    longest: float


class Day(Struct, frozen=True):
    start: float  # midnight, UTC
    landed: int
    wait: Spread | None


class FlakyJob(Struct, frozen=True):
    repository: str
    job: str
    flakes: int
    runs: int  # in which it passed or failed


class Stats(Struct, frozen=True):
    since: float
    landed: int
    failed: int
    cancelled: int
    landed_per_day: float
    wait: Spread | None  # from the command to the landing
    queue_wait: Spread | None  # from the PR's own checks passing to the landing
    waits: tuple[float, ...]  # each one behind `wait`, shortest first
    runs: int  # candidates given to CI
    runs_per_landed: float | None
    ci_seconds_per_landed: float | None
    days: tuple[Day, ...]  # oldest first, empty ones included
    flaky: tuple[FlakyJob, ...]  # worst first


async def stats(db: AsyncSession, scope: Scope, now: float, days: int) -> Stats:
    since = now - days * DAY
    ended = select(Entry.id, Entry.state, Entry.commanded_at, Entry.ready_at, Entry.ended_at).where(
        each(scope, Entry.repo_id), Entry.ended_at >= since
    )
    entries = (await db.execute(ended)).all()
    landed = [entry for entry in entries if entry.state == "landed"]
    outcomes = Counter(entry.state for entry in entries)
    waits = defaultdict(list)
    for entry in landed:
        waits[int(entry.ended_at // DAY)].append(max(0, entry.ended_at - entry.commanded_at))

    every_wait = sorted(wait for day in waits.values() for wait in day)

    recent = select(Run).where(Run.id > await last_run_before(db, since), Run.ref.is_not(None))
    name_of = await names(db, scope)
    runs = list(await db.scalars(recent.where(scope.covers(Run.repo_id), Run.purpose == "queue")))
    ci_seconds = sum((run.ended_at or now) - run.started_at for run in runs)
    return Stats(
        since=since,
        landed=len(landed),
        failed=outcomes["failed"],
        cancelled=outcomes["cancelled"],
        landed_per_day=len(landed) / days,
        wait=_spread(every_wait),
        queue_wait=_spread(e.ended_at - e.ready_at for e in landed if e.ready_at is not None),
        waits=tuple(every_wait),
        runs=len(runs),
        runs_per_landed=len(runs) / len(landed) if landed else None,
        ci_seconds_per_landed=ci_seconds / len(landed) if landed else None,
        days=tuple(
            Day(day * DAY, len(waits[day]), _spread(waits[day]))
            for day in range(int(since // DAY), int(now // DAY) + 1)
        ),
        flaky=flaky_jobs(runs, {entry.id for entry in landed}, name_of),
    )


def _spread(seconds: Iterable[float]) -> Spread | None:
    ordered = sorted(seconds)
    if not ordered:
        return None
    return Spread(*(ordered[math.ceil(share * len(ordered)) - 1] for share in (0.5, 0.9, 1)))


def flaky_jobs(
    runs: Sequence[Run], landed: set[int], name_of: dict[int, str]
) -> tuple[FlakyJob, ...]:
    """Count flakes: failures on a tree that also passed, or with no PR or red trunk to blame."""
    green = {(run.repo_id, run.tree) for run in runs if run.state == "passed"}
    red_trunks = {
        (run.repo_id, run.branch, run.trunk_move) for run in runs if run.failed and not run.entries
    }
    flakes: Counter[tuple[int, str]] = Counter()
    reported: Counter[tuple[int, str]] = Counter()
    ever_passed = {(run.repo_id, job) for run in runs if run.entries for job in run.passed}
    for run in (run for run in runs if not run.set_aside):
        failed = {(run.repo_id, check.label) for check in run.failed}
        reported.update(failed | {(run.repo_id, job) for job in run.passed})
        trunk_was_red = (run.repo_id, run.branch, run.trunk_move) in red_trunks
        if (run.repo_id, run.tree) in green or (landed >= set(run.entries) and not trunk_was_red):
            flakes.update(failed & ever_passed)
    worst = sorted(flakes, key=lambda key: (-flakes[key], key))[:MAX_JOBS]
    return tuple(
        FlakyJob(name_of.get(key[0], ""), key[1], flakes[key], reported[key]) for key in worst
    )
