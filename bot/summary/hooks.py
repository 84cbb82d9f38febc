"""Decides from webhooks which summaries to refresh, and how soon."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import or_, select

from bot import lookups
from bot.facts import CANDIDATE_PREFIX, OWN_CHECK, Check
from bot.gate.check_events import with_events
from bot.github.events import Event, check_of
from bot.queue import landed_outside
from bot.step.context import Listener, StepContext, TaskHandler
from bot.store.housekeeping_tables import Summary
from bot.store.tables import Task
from bot.summary.refresh import REFRESH, refresh, sort_checks

# Seconds before a refresh. All that happens meanwhile shares its one write.
SHORT_DELAY = 2
LONG_DELAY = 60
ASKED = "summary asked for"
_NEW_HEAD = ("opened", "reopened", "synchronize")
_MAY_MATTER = ("edited", "labeled", "unlabeled", "closed")
_REVIEWED = ("submitted", "dismissed")  # an approval decides which merge rule applies


async def listen(ctx: StepContext, heard: Sequence[tuple[str, Event]]) -> None:
    delays: dict[int, float] = {}
    reported_checks: dict[str, list[Check]] = defaultdict(list)
    issues: set[int] = set()
    for name, event in heard:
        if name == "issues" and event.issue:
            issues.add(event.issue.number)
        if (reported := check_of(event)) and reported[1].name != OWN_CHECK:
            reported_checks[reported[0]].append(reported[1])
        pull = event.pull_request
        is_candidate = pull and pull.head.ref.startswith(CANDIDATE_PREFIX)
        if pull is None or is_candidate:
            continue
        if name == "pull_request" and event.action in (*_NEW_HEAD, *_MAY_MATTER):
            delays[pull.number] = SHORT_DELAY
        elif event.action in _REVIEWED:
            delays.setdefault(pull.number, LONG_DELAY)
    concerned = select(Summary).where(
        Summary.repo_id == ctx.repo.id,
        or_(
            Summary.head.in_(reported_checks),
            Summary.base.in_(reported_checks),
            Summary.block.in_(issues),
        ),
    )
    rows = list(await ctx.db.scalars(concerned)) if reported_checks or issues else []
    if not (delays or rows) or not (await lookups.config(ctx)).config.summary.enabled:
        return
    for row in rows:
        if row.head in reported_checks or row.block in issues:
            delays.setdefault(row.number, LONG_DELAY)
        if row.head in reported_checks:
            before, row.checks = row.checks, with_events(row.checks, reported_checks[row.head])
            if _gist(before) != _gist(row.checks):
                delays[row.number] = SHORT_DELAY
        if any(check.state == "failure" for check in reported_checks.get(row.base or "", ())):
            delays[row.number] = SHORT_DELAY
    await refresh_in(ctx, delays)


async def refresh_in(ctx: StepContext, delays: Mapping[int, float]) -> None:
    """Schedule one refresh for each PR, at the earliest moment asked for."""
    planned = select(Task).where(
        Task.repo_id == ctx.repo.id, Task.kind == REFRESH, Task.number.in_(delays)
    )
    tasks = {task.number: task for task in await ctx.db.scalars(planned)}
    for number, delay in delays.items():
        if task := tasks.get(number):
            task.due_at = min(task.due_at, ctx.now() + delay)
        else:
            ctx.add_task(REFRESH, number, lane="housekeeping", delay=delay)


def _gist(checks: tuple[Check, ...]) -> object:
    """What a reader waits to learn: what failed, what needs approval, and whether CI is done."""
    results = sort_checks(checks)
    held = {check.name for check in results.pending if check.state == "held"}
    failed = {(check.name, check.id) for check in results.failed}
    return failed, held, bool(results.pending), bool(checks)


async def refresh_on_request(ctx: StepContext, task: Task) -> None:
    """Schedule a refresh for a command, whose lane must not touch this lane's tasks."""
    await refresh_in(ctx, {task.number: 0})


LISTENERS: tuple[Listener, ...] = (listen, landed_outside.hear_pushes)
TASKS: dict[str, TaskHandler] = {
    REFRESH: refresh,
    ASKED: refresh_on_request,
    landed_outside.READ_PUSH: landed_outside.read_push,
    landed_outside.CLOSE: landed_outside.close_landed,
}
