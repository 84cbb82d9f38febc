"""Sends the comments and runs the tasks that are due, and puts off those that fail."""

from __future__ import annotations

from functools import partial

import structlog
from sqlalchemy import select

from bot.github.errors import Denied, Unavailable
from bot.messages import usage
from bot.service.steps import attempt, describe, within
from bot.service.task_handlers import TASKS
from bot.step import outbox
from bot.step.context import Cycle, StepContext, TaskHandler
from bot.step.errors import retry_time
from bot.store.tables import OutboxComment, Request, Task

HANDLERS: dict[str, TaskHandler] = {**TASKS, outbox.RECHECK: outbox.recheck}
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
        if (again := await HANDLERS[task.kind](ctx, task)) is None:
            await ctx.db.delete(task)
        else:
            task.due_at = again

    for task_id in await within(cycle, due):
        if error := await attempt(cycle, partial(run, task_id)):
            await within(cycle, partial(_defer, Task, task_id, error))


async def _defer(
    table: type[OutboxComment] | type[Task], row_id: int, error: Exception, ctx: StepContext
) -> None:
    row = await ctx.db.get(table, row_id)
    assert isinstance(row, OutboxComment | Task)
    waited = ctx.now() - row.at
    is_awaited = isinstance(row, Task) and "request" in row.details
    is_denied = is_awaited and isinstance(error, Denied)
    if is_denied or (waited > GIVE_UP_AFTER and not isinstance(error, Unavailable)):
        what = row.kind if isinstance(row, Task) else "comment"
        ctx.audit(ctx.handle, f"{what} set aside", row.number, None, describe(error))
        if isinstance(row, Task) and is_awaited:
            request = await ctx.db.get_one(Request, row.details["request"])
            wording = usage.gave_up if is_denied else usage.left_unfinished
            told = wording(type(request.command).__name__, describe(error))
            await outbox.say(ctx, request.number, f"task {row.id}", told)
        await ctx.db.delete(row)
    else:
        row.due_at = retry_time(error) or ctx.now() + min(max(1, waited / 2), 300)
