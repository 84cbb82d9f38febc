"""Runs one step of a cycle so that its failure stops nothing else."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from sqlalchemy.exc import InterfaceError, OperationalError

from bot.git.errors import Unauthorized
from bot.github.errors import Moved, NameTaken
from bot.step.context import Cycle, StepContext
from bot.step.errors import TRANSIENT_ERRORS
from bot.store.inbox import request_cycle
from bot.store.locks import LockLost
from bot.store.tables import NO_REPOSITORY, Repo

T = TypeVar("T")
log = structlog.get_logger()

# With these, nothing can be recorded, so the cycle ends.
FATAL = (LockLost, OperationalError, InterfaceError, OSError)


async def within(cycle: Cycle, step: Callable[[StepContext], Awaitable[T]]) -> T:
    """Run a step in a session of its own. If it raises, what it has not committed is undone."""
    async with cycle.lock.session() as db:
        repo, cycle.repo = cycle.repo or await db.get_one(Repo, cycle.repo_id), None
        db.add(repo)
        result = await step(StepContext(cycle, db, repo))
        await db.commit()
        cycle.repo = repo
        return result


async def attempt(
    cycle: Cycle, step: Callable[[StepContext], Awaitable[object]]
) -> Exception | None:
    """Run a step, and give its error instead of raising it."""

    async def guarded(ctx: StepContext) -> None:
        try:
            await step(ctx)
        except Unauthorized:
            ctx.github.forget_token()
            raise

    context = structlog.contextvars.get_contextvars()
    try:
        await within(cycle, guarded)
    except FATAL:
        raise
    except TRANSIENT_ERRORS as error:
        log.warning("step deferred", why=str(error))
        cycle.moved |= isinstance(error, Moved)
        if isinstance(error, NameTaken):
            await within(cycle, _note_lost_name)
        return error
    except Exception as error:
        log.exception("step failed")
        return error
    finally:  # what the step added for the logs ends with it
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(**context)
    return None


async def _note_lost_name(ctx: StepContext) -> None:
    """No lane writes from now on, until a listing gives the new name or a sweep finds the old."""
    if ctx.repo.lost_name != ctx.repo.full_name:
        ctx.repo.lost_name = ctx.repo.full_name
        request_cycle(ctx.db, NO_REPOSITORY, ctx.now())
        request_cycle(ctx.db, ctx.repo.id, ctx.now())
