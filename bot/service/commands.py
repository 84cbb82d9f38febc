"""Acts on a repository's pending commands, and sees that one which cannot be judged is not lost."""

from __future__ import annotations

import math
from functools import partial

import structlog
from sqlalchemy import ColumnElement, delete

from bot.actions.dispatch import give_up, handle
from bot.commands.model import Cancel, Merge, Status
from bot.github.errors import Denied, NotFound
from bot.lifecycle.retry import Retry, after_failure
from bot.messages import usage
from bot.service.steps import attempt, within
from bot.service.tasks import send_comments
from bot.step.context import Cycle, StepContext
from bot.step.errors import TRANSIENT_ERRORS, failure_of
from bot.step.outbox import say
from bot.store.queries import pending_requests
from bot.store.tables import OutboxComment, Request

MAX_FAULTS = 3  # times that a command may raise an internal error
TIMEOUT = 8 * 3600  # seconds of failing, after which the command is given up
MAX_AT_ONCE = 20  # in one cycle; then results get their turn
MAX_SURVEYED = 1000  # new commands


async def take_commands(cycle: Cycle) -> dict[int, Retry]:
    """Act on the commands that are due. Gives the retry of each PR whose commands are stuck."""
    cycle.commands_found = False
    stuck, stop_or_ask = await within(cycle, _survey)
    now = cycle.services.clock()
    due = {number for number, retry in stuck.items() if retry.is_due(now)}
    has_more = False
    # Each group has its own allowance, so that none can use up every cycle.
    if stop_or_ask:
        await _take_some(cycle, stuck, Request.number.in_(stop_or_ask))
    if due:
        for number in due:
            del stuck[number]
        has_more = await _take_some(cycle, stuck, Request.number.in_(due))
    skipped = Request.number.not_in(due if has_more else ())
    cycle.commands_found = await _take_some(cycle, stuck, skipped) or has_more
    return stuck


async def _survey(ctx: StepContext) -> tuple[dict[int, Retry], set[int]]:
    """Find the PRs whose commands have failed, and in a rush those that should go first.

    A new command has no retry, so its PR is tried at once.
    """
    find = partial(pending_requests, ctx.db, ctx.repo.id)
    failed = await find(Request.retry.is_not(None))
    untried = await find(Request.retry.is_(None), limit=MAX_SURVEYED)
    pending, new = failed + untried, {request.number for request in untried}
    from_cli = [request for request in pending if request.operator]
    for request in from_cli:
        _correct_time(request, ctx.now())
    stuck = {r.number: r.retry for r in failed if r.retry and r.number not in new}
    # No `cancel` may pass the CLI's `merge`, which does not look for one beneath it in a stack.
    if len(pending) <= MAX_AT_ONCE or any(isinstance(r.command, Merge) for r in from_cli):
        return stuck, set()
    return stuck, new - {r.number for r in pending if not isinstance(r.command, Cancel | Status)}


async def _take_some(cycle: Cycle, stuck: dict[int, Retry], chosen: ColumnElement[bool]) -> bool:
    """Act on some commands, in order. Gives whether there may be more."""

    async def first(ctx: StepContext) -> list[Request]:
        others = Request.number.not_in(list(stuck))
        return await pending_requests(ctx.db, ctx.repo.id, others, chosen, limit=1)

    for _ in range(MAX_AT_ONCE):
        if not (pending := await within(cycle, first)):
            return False
        (request,) = pending
        with structlog.contextvars.bound_contextvars(pr=request.number):
            error = await attempt(cycle, partial(_take, request.id))
            if error and (retry := await within(cycle, partial(_defer, request.id, error))):
                stuck[request.number] = retry
            await send_comments(cycle, urgent_only=True)
    return True


async def _take(request_id: int, ctx: StepContext) -> None:
    request = await ctx.db.get_one(Request, request_id)
    _correct_time(request, ctx.now())  # it may have come since the survey
    await handle(ctx, request)
    ctx.cycle.accepted_command |= request.outcome == "accepted"
    if request.outcome and request.retry:
        await _share_retry(ctx, request, None)
    if request.outcome and request.failing_since:  # in an outage, the explanation never got out
        unsent = (
            OutboxComment.repo_id == ctx.repo.id,
            OutboxComment.key == _delay_key(request),
            OutboxComment.comment_id.is_(None),
        )
        await ctx.db.execute(delete(OutboxComment).where(*unsent))


async def _defer(request_id: int, error: Exception, ctx: StepContext) -> Retry | None:
    """Give the retry that the PR's commands now wait for, unless this one has ended."""
    request = await ctx.db.get_one(Request, request_id)
    if request.outcome:
        return None
    retry = after_failure(request.retry, failure_of(error), ctx.now())
    request.attempts += isinstance(error, NotFound) or not isinstance(error, TRANSIENT_ERRORS)
    since = request.failing_since = request.failing_since or ctx.now()
    is_hopeless = isinstance(error, Denied) or request.attempts >= MAX_FAULTS
    if is_hopeless or ctx.now() >= since + TIMEOUT:
        await give_up(ctx, request, retry.failure.cause)
        await _share_retry(ctx, request, None)
        return None
    if retry.is_worth_telling:
        delayed = usage.delayed(retry.failure.cause, since + TIMEOUT)
        await say(ctx, request.number, _delay_key(request), delayed, urgent=False)
    await _share_retry(ctx, request, retry)
    ctx.cycle.has_failed = True
    return retry


async def _share_retry(ctx: StepContext, request: Request, retry: Retry | None) -> None:
    """A PR's commands keep their order, so they wait together."""
    for each in await pending_requests(ctx.db, ctx.repo.id, Request.number == request.number):
        each.retry = retry


def _correct_time(request: Request, now: float) -> None:
    """The CLI's clock may be ahead, and its `merge` would then overrule a later `cancel`."""
    if request.operator:
        request.at = min(request.at, math.floor(now))


def _delay_key(request: Request) -> str:
    return f"request {request.id} delayed"
