"""How many candidates may be in CI, and how many PRs may land at once."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bot.facts import Check
from bot.lifecycle.retry import delay
from bot.lookups.cached_checks import cached_checks, cached_row
from bot.planner.constants import BASE_SLOTS
from bot.planner.history import RECENT_RUNS
from bot.planner.slots import Load, auto_slots
from bot.queue.state import QueueState
from bot.store.queue_tables import Entry, Run

RUNNER_TIMEOUT = 30  # seconds for which a job may be queued before runners count as short
FIRST_READING = 2  # seconds


def batch_limit(queue: QueueState, waiting: Sequence[Entry]) -> int | None:
    by_api = any(entry.merge_plan and entry.merge_plan.route.land == "api" for entry in waiting)
    return queue.config.queue.batch or (1 if by_api else None)


async def slots(queue: QueueState, waiting: Sequence[Entry], *, eventually: bool = False) -> int:
    """The slots to plan with now, or those that the queue will `eventually` widen to."""
    ctx, setting = queue.ctx, queue.config.queue.slots
    if setting != "auto":
        return setting
    candidates = [run for run in queue.runs if run.ref and run.purpose == "queue"]
    landings, started, stuck = _landings(queue, waiting), 0, 0
    for run in (run for run in candidates if run.state == "running"):
        checks = await cached_checks(ctx, run.commit)
        kinds = ("workflow", "run") if landings > BASE_SLOTS else ("workflow",)
        queued = [it.started_at or run.triggered_at for it in _queued(checks) if it.kind in kinds]
        # A commit status does not say whether its job has a runner.
        started += not queued and any(check.kind == "run" for check in checks)
        stuck += any(ctx.now() - since >= RUNNER_TIMEOUT for since in queued)
    if eventually and not stuck:
        started = landings
    ended = [run.state for run in candidates if run.state != "running"]
    wasted = ended.count("cancelled") / max(len(ended), RECENT_RUNS)
    return auto_slots(Load(landings, started, stuck, wasted, ctx.github.is_short_of_writes))


async def next_runner_check(queue: QueueState, run: Run) -> float | None:
    """When to read whether the run's jobs have got runners, if the slots depend on that.

    Webhooks tell when a workflow starts, but not when each of its jobs does.
    """
    row = await cached_row(queue.ctx, run.commit)
    if queue.config.queue.slots != "auto" or not row or not _queued(row.checks):
        return None
    if _landings(queue, queue.testable) <= BASE_SLOTS:
        return None
    return row.at + max(FIRST_READING, 2 * delay(row.at - run.triggered_at))


def _landings(queue: QueueState, waiting: Sequence[Entry]) -> int:
    return math.ceil(len(waiting) / (batch_limit(queue, waiting) or len(waiting) or 1))


def _queued(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.conclusion == "queued"]
