"""Caps what someone without write access can make the bot say and read."""

from __future__ import annotations

from sqlalchemy import select

from bot import lookups
from bot.actions import cherry_pick, try_run
from bot.commands.model import Cancel
from bot.step.cache import ANY_AGE
from bot.step.context import StepContext
from bot.store.queries import latest_entry
from bot.store.queue_tables import Run
from bot.store.tables import Request, Task

MAX_OUTSIDER_COMMANDS = 20  # an hour, for each person and repository; replies cost write budget
TOO_MANY = "too many commands in an hour"


async def is_over_limit(ctx: StepContext, request: Request) -> bool:
    recent = select(Request.id).where(
        Request.repo_id == request.repo_id,
        Request.at.between(request.at - 3600, request.at),
        Request.actor == request.actor,
        Request.outcome.is_not(None),
    )
    return (
        await ctx.db.scalar(recent.offset(MAX_OUTSIDER_COMMANDS - 1).limit(1)) is not None
        and await lookups.access(ctx, request.actor, ANY_AGE) == "none"
        and await lookups.access(ctx, request.actor, ctx.cycle.began) == "none"
    )


async def silent_outcome(ctx: StepContext, request: Request) -> str | None:
    """How a command past the cap ends with no reading of its PR. None if it may stop something."""
    if not isinstance(request.command, Cancel):
        return "ignored"
    earlier = select(Request).where(
        Request.repo_id == request.repo_id,
        Request.number == request.number,
        Request.outcome.is_not(None),
    )
    last = await ctx.db.scalar(earlier.order_by(Request.id.desc()).limit(1))
    if last is None or (last.actor, last.command) != (request.actor, request.command):
        return None
    if last.outcome in ("refused", "ignored"):  # they are not its author
        return "ignored"
    # It still overrules an earlier `merge` whose webhook comes late.
    is_idle = last.outcome == "accepted" and not await _waits(ctx, request.number)
    return "accepted" if is_idle else None


async def _waits(ctx: StepContext, number: int) -> bool:
    entry = await latest_entry(ctx.db, ctx.repo.id, number)
    tasks = select(Task.id).where(
        Task.repo_id == ctx.repo.id,
        Task.number == number,
        Task.kind.in_([try_run.TASK, cherry_pick.AWAIT]),
    )
    tries = select(Run.id).where(~Run.retired, Run.repo_id == ctx.repo.id, Run.tell == number)
    return bool(
        (entry and entry.is_active) or await ctx.db.scalar(tasks) or await ctx.db.scalar(tries)
    )
