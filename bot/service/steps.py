"""Runs one step of a visit so that its failure stops nothing else."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from sqlalchemy.exc import InterfaceError, OperationalError

from bot.git.errors import Unauthorized
from bot.github.errors import Moved, NameTaken
from bot.store.inbox import nudge
from bot.store.locks import LockLost
from bot.store.tables import NO_REPOSITORY, Repo
from bot.work.context import Visit, Work
from bot.work.trouble import PASSING

T = TypeVar("T")
log = structlog.get_logger()

# With these, nothing can be recorded, so the visit ends.
FATAL = (LockLost, OperationalError, InterfaceError, OSError)


async def within(visit: Visit, step: Callable[[Work], Awaitable[T]]) -> T:
    """What the step has not recorded is rolled back if it raises."""
    async with visit.lock.session() as db:
        repo, visit.repo = visit.repo or await db.get_one(Repo, visit.repo_id), None
        db.add(repo)
        result = await step(Work(visit, db, repo))
        await db.commit()
        visit.repo = repo
        return result


async def attempt(visit: Visit, step: Callable[[Work], Awaitable[object]]) -> Exception | None:
    async def guarded(work: Work) -> None:
        try:
            await step(work)
        except Unauthorized:
            work.github.api.forget_token()
            raise

    context = structlog.contextvars.get_contextvars()
    try:
        await within(visit, guarded)
    except FATAL:
        raise
    except PASSING as error:
        log.warning("step put off", why=str(error))
        visit.moved |= isinstance(error, Moved)
        if isinstance(error, NameTaken):
            await within(visit, _note_lost_name)
        return error
    except Exception as error:
        log.exception("step failed")
        return error
    finally:  # what the step added for the logs ends with it
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(**context)
    return None


async def _note_lost_name(work: Work) -> None:
    """No lane writes from now on, until a listing gives the new name or a sweep finds the old."""
    if work.repo.lost_name != work.repo.full_name:
        work.repo.lost_name = work.repo.full_name
        nudge(work.db, NO_REPOSITORY, work.now())
        nudge(work.db, work.repo.id, work.now())


def describe(error: Exception) -> str:
    """Only the bot's own texts are safe to show; another exception could quote anything."""
    return (
        str(error) if isinstance(error, PASSING) else f"an internal error ({type(error).__name__})"
    )
