"""Sends the comments and runs the tasks that are due, and defers those that fail."""

from __future__ import annotations

from functools import partial

import structlog
from sqlalchemy import select

from bot.actions import revert_tasks, try_run
from bot.actions import tasks as actions
from bot.github.errors import Denied, Unavailable
from bot.housekeeping import hooks as housekeeping
from bot.lifecycle.retry import after_failure
from bot.messages import usage
from bot.queue import check_run, closing, red_trunk, reruns, tasks
from bot.service.steps import attempt, within
from bot.step import outbox
from bot.step.context import Cycle, StepContext, TaskHandler
from bot.step.errors import failure_of
from bot.store.tables import OutboxComment, Request, Task
from bot.summary import hooks as summary

HANDLERS: dict[str, TaskHandler] = {
    outbox.RECHECK: outbox.recheck,
    "after landing": tasks.after_landing,
    "landing in doubt": tasks.landing_in_doubt,
    "merge labels": tasks.merge_labels,
    closing.CLOSE_ISSUE: closing.close_issue,
    "retest trunk": tasks.retest_trunk,
    "cancel ci": tasks.cancel_ci,
    "delete candidates": tasks.delete_candidates,
    reruns.TASK: reruns.rerun_once,
    red_trunk.RERUN: red_trunk.rerun,
    check_run.TASK: check_run.bring_up_to_date,
    try_run.TASK: try_run.start_try,
    **actions.TASKS,
    **housekeeping.TASKS,
    **summary.TASKS,
}
GIVE_UP_AFTER = 6 * 3600  # seconds of being refused; an outage is waited out however long it lasts
MAX_AT_ONCE = 20  # then new commands and results get their turn


async def send_comments(cycle: Cycle, *, urgent_only: bool = False) -> None:
    async def due(ctx: StepContext) -> list[int]:
        query = select(OutboxComment.id).where(
            OutboxComment.lane == cycle.lane,
            OutboxComment.due_at <= ctx.now(),
            OutboxComment.repo_id == cycle.repo_id,
        )
        query = query.where(OutboxComment.urgent) if urgent_only else query
        return list(
            await ctx.db.scalars(
                query.order_by(~OutboxComment.urgent, OutboxComment.id).limit(MAX_AT_ONCE)
            )
        )

    async def send(comment_id: int, ctx: StepContext) -> None:
        comment = await ctx.db.get_one(OutboxComment, comment_id)
        structlog.contextvars.bind_contextvars(pr=comment.number)
        if not _keeps_waiting(comment, ctx.now()):
            await outbox.send(ctx, comment)

    for comment_id in await within(cycle, due):
        if error := await attempt(cycle, partial(send, comment_id)):
            await within(cycle, partial(_defer, OutboxComment, comment_id, error))


async def run_tasks(cycle: Cycle) -> None:
    async def due(ctx: StepContext) -> list[int]:
        query = select(Task.id).where(
            Task.lane == cycle.lane, Task.due_at <= ctx.now(), Task.repo_id == cycle.repo_id
        )
        return list(await ctx.db.scalars(query.order_by(Task.id).limit(MAX_AT_ONCE)))

    async def run(task_id: int, ctx: StepContext) -> None:
        task = await ctx.db.get_one(Task, task_id)
        structlog.contextvars.bind_contextvars(pr=task.number or None, task=task.kind)
        if _keeps_waiting(task, ctx.now()):
            return
        if (again := await HANDLERS[task.kind](ctx, task)) is None:
            await ctx.db.delete(task)
        else:
            task.due_at, task.retry = again, None

    for task_id in await within(cycle, due):
        if error := await attempt(cycle, partial(run, task_id)):
            await within(cycle, partial(_defer, Task, task_id, error))


def _keeps_waiting(row: OutboxComment | Task, now: float) -> bool:
    """Put back a failing row that was woken early. One that a limit held may now rank higher."""
    if row.retry is None or row.retry.failure.not_before or row.retry.is_due(now):
        return False
    row.due_at = row.retry.at
    return True


async def _defer(
    table: type[OutboxComment] | type[Task], row_id: int, error: Exception, ctx: StepContext
) -> None:
    """Set the time of the next attempt, or give up and say so."""
    row = await ctx.db.get(table, row_id)
    assert isinstance(row, OutboxComment | Task)
    retry = after_failure(row.retry, failure_of(error), ctx.now())
    is_awaited = isinstance(row, Task) and "request" in row.details
    # A revert that has begun cannot be asked for again, so it waits for a lost permission.
    is_begun = isinstance(row, Task) and row.kind in (revert_tasks.AWAIT, revert_tasks.AFTER)
    may_pass = isinstance(error, Unavailable) or (is_begun and isinstance(error, Denied))
    is_denied = is_awaited and isinstance(error, Denied)
    if not may_pass and (is_denied or retry.duration > GIVE_UP_AFTER):
        what = row.kind if isinstance(row, Task) else "comment"
        ctx.audit(ctx.handle, f"{what} set aside", row.number, None, retry.failure.cause)
        if isinstance(row, Task) and is_awaited:
            request = await ctx.db.get_one(Request, row.details["request"])
            wording = usage.gave_up if is_denied else usage.left_unfinished
            told = wording(request.command, retry.failure.cause)
            await outbox.say(ctx, request.number, f"task {row.id}", told)
        await ctx.db.delete(row)
    else:
        row.due_at, row.retry = retry.at, retry
