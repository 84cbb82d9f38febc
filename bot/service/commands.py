"""Acts on a repository's pending commands, and sees that one which cannot be judged is not lost."""

from __future__ import annotations

from functools import partial

import structlog
from sqlalchemy import ColumnElement, delete

from bot.actions.dispatch import give_up, handle
from bot.github.errors import Denied, NotFound
from bot.lifecycle.retry import EXPLAIN_AFTER
from bot.messages import usage
from bot.service.steps import attempt, describe, within
from bot.service.tasks import send_comments
from bot.step.context import Cycle, StepContext
from bot.step.errors import TRANSIENT_ERRORS
from bot.step.outbox import say
from bot.store.queries import failing_numbers, pending_requests
from bot.store.tables import OutboxComment, Request

MAX_FAULTS = 3  # times that a command may raise an internal error
TIMEOUT = 8 * 3600  # seconds of failing, after which the command is given up
MAX_AT_ONCE = 20  # in one cycle; then results get their turn


async def take_commands(cycle: Cycle) -> list[Exception]:
    stuck: dict[int, Exception] = {}  # by PR, since a PR's commands keep their order
    if await _take_some(cycle, stuck):
        if stuck:  # those that keep failing must not use up every cycle
            failing = failing_numbers(cycle.repo_id, since=cycle.services.clock())
            await _take_some(cycle, stuck, Request.number.not_in(failing))
        cycle.commands_found = not stuck
    return list(stuck.values())


async def _take_some(
    cycle: Cycle, stuck: dict[int, Exception], *conditions: ColumnElement[bool]
) -> bool:
    """Whether there may be more."""

    async def first(ctx: StepContext) -> list[Request]:
        others = Request.number.not_in(list(stuck))
        return await pending_requests(ctx.db, ctx.repo.id, others, *conditions, limit=1)

    for _ in range(MAX_AT_ONCE):
        cycle.commands_found = False
        if not (pending := await within(cycle, first)):
            return False
        (request,) = pending
        with structlog.contextvars.bound_contextvars(pr=request.number):
            if error := await attempt(cycle, partial(_take, request.id)):
                stuck[request.number] = error
                await within(cycle, partial(_count_failure, request.id, error))
            await send_comments(cycle, urgent_only=True)
    return True


async def _take(request_id: int, ctx: StepContext) -> None:
    request = await ctx.db.get_one(Request, request_id)
    await handle(ctx, request)
    if request.outcome and request.failing_since:  # in an outage, the explanation never got out
        unsent = (
            OutboxComment.repo_id == ctx.repo.id,
            OutboxComment.key == _delay_key(request),
            OutboxComment.comment_id.is_(None),
        )
        await ctx.db.execute(delete(OutboxComment).where(*unsent))


async def _count_failure(request_id: int, error: Exception, ctx: StepContext) -> None:
    request = await ctx.db.get_one(Request, request_id)
    if request.outcome:
        return
    request.attempts += isinstance(error, NotFound) or not isinstance(error, TRANSIENT_ERRORS)
    since = request.failing_since = request.failing_since or ctx.now()
    is_hopeless = isinstance(error, Denied) or request.attempts >= MAX_FAULTS
    if is_hopeless or ctx.now() >= since + TIMEOUT:
        await give_up(ctx, request, describe(error))
    elif ctx.now() >= since + EXPLAIN_AFTER:
        delayed = usage.delayed(describe(error), since + TIMEOUT)
        await say(ctx, request.number, _delay_key(request), delayed, urgent=False)


def _delay_key(request: Request) -> str:
    return f"request {request.id} delayed"
