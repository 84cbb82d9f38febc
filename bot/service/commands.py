"""Acts on a repository's pending commands, and sees that one which cannot be judged is not lost."""

from __future__ import annotations

from functools import partial

import structlog
from sqlalchemy import ColumnElement, delete

from bot.actions.dispatch import give_up, handle
from bot.github.errors import Denied, NotFound
from bot.messages import usage
from bot.service.followups import send_notes
from bot.service.steps import attempt, describe, within
from bot.store.queries import failing_numbers, pending_requests
from bot.store.tables import Note, Request
from bot.work.context import Visit, Work
from bot.work.outbox import say
from bot.work.trouble import EXPLAIN_AFTER, PASSING

MOST_FAULTS = 3  # times that a command may raise an internal error
PATIENCE = 8 * 3600  # seconds of failing, after which the command is given up
MOST_AT_ONCE = 20  # in one visit; then results get their turn


async def take_commands(visit: Visit) -> list[Exception]:
    stuck: dict[int, Exception] = {}  # by PR, since a PR's commands keep their order
    if await _take_some(visit, stuck):
        if stuck:  # those that keep failing must not use up every visit
            failing = failing_numbers(visit.repo_id, since=visit.services.clock())
            await _take_some(visit, stuck, Request.number.not_in(failing))
        visit.commands_found = not stuck
    return list(stuck.values())


async def _take_some(
    visit: Visit, stuck: dict[int, Exception], *conditions: ColumnElement[bool]
) -> bool:
    """Whether there may be more."""

    async def first(work: Work) -> list[Request]:
        others = Request.number.not_in(list(stuck))
        return await pending_requests(work.db, work.repo.id, others, *conditions, most=1)

    for _ in range(MOST_AT_ONCE):
        visit.commands_found = False
        if not (pending := await within(visit, first)):
            return False
        (request,) = pending
        with structlog.contextvars.bound_contextvars(pr=request.number):
            if error := await attempt(visit, partial(_take, request.id)):
                stuck[request.number] = error
                await within(visit, partial(_count_failure, request.id, error))
            await send_notes(visit, urgent_only=True)
    return True


async def _take(request_id: int, work: Work) -> None:
    request = await work.db.get_one(Request, request_id)
    await handle(work, request)
    if request.outcome and request.failing_since:  # in an outage, the explanation never got out
        unsent = (
            Note.repo_id == work.repo.id,
            Note.key == _delay_key(request),
            Note.comment_id.is_(None),
        )
        await work.db.execute(delete(Note).where(*unsent))


async def _count_failure(request_id: int, error: Exception, work: Work) -> None:
    request = await work.db.get_one(Request, request_id)
    if request.outcome:
        return
    request.attempts += isinstance(error, NotFound) or not isinstance(error, PASSING)
    since = request.failing_since = request.failing_since or work.now()
    is_hopeless = isinstance(error, Denied) or request.attempts >= MOST_FAULTS
    if is_hopeless or work.now() >= since + PATIENCE:
        await give_up(work, request, describe(error))
    elif work.now() >= since + EXPLAIN_AFTER:
        delayed = usage.delayed(describe(error), since + PATIENCE)
        await say(work, request.number, _delay_key(request), delayed, urgent=False)


def _delay_key(request: Request) -> str:
    return f"request {request.id} delayed"
