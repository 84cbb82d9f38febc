"""The CLI's way into the database, whether or not a server is using it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession

from bot.errors import UserError
from bot.planner.history import History
from bot.settings import Settings, load_settings
from bot.store import reports
from bot.store.database import open_database
from bot.store.queue_tables import Queue
from bot.store.reports import Scope
from bot.store.tables import Repo

T = TypeVar("T")
EVERYTHING = Scope(private=True)


@dataclass(frozen=True, slots=True)
class Store:
    """One session, on the repository that the command named or on all of them."""

    settings: Settings
    db: AsyncSession
    scope: Scope
    now: float

    async def names(self) -> list[str]:
        return sorted((await reports.names(self.db, self.scope)).values())

    async def repo(self) -> Repo:
        return await self.db.get_one(Repo, self.scope.repo_id)


def consult(repository: str | None, ask: Callable[[Store], Awaitable[T]]) -> T:
    async def run() -> T:
        async with (
            open_database(settings.database, upgrade=False) as database,
            database.session() as db,
        ):
            scope = await _scope_of(db, repository) if repository else EVERYTHING
            return await ask(Store(settings, db, scope, time.time()))

    settings = load_settings()
    require_database(settings)
    try:
        return asyncio.run(run())
    except DBAPIError as error:
        raise UserError(f"The database cannot be used: {error.orig}") from error
    except ConnectionRefusedError as error:
        raise UserError("The database's server has stopped answering.") from error


def load_history(repository: str, branch: str | None) -> History:
    """What a queue has learnt of its CI. Without a branch, that is the default branch's queue."""

    async def read(store: Store) -> History:
        repo = await store.repo()
        queue = await store.db.get(Queue, (repo.id, branch or repo.default_branch or ""))
        if queue is None:
            where = branch or "the default branch"
            raise UserError(f"Nothing has been queued for {where} of {repo.full_name} yet.")
        return queue.history

    return consult(repository, read)


def require_database(settings: Settings) -> None:
    if isinstance(settings.database, Path) and not settings.database.is_file():
        raise UserError(
            f"There is no database at {settings.database.absolute()}. Run this where "
            "`trunkline serve` runs, or set TRUNKLINE_SETTINGS to the server's settings file."
        )


async def _scope_of(db: AsyncSession, name: str) -> Scope:
    if scope := await reports.find(db, EVERYTHING, name):
        return scope
    known = (await reports.names(db, EVERYTHING)).values()
    if near := get_close_matches(name, known, n=1, cutoff=0.75):
        raise UserError(f"The bot does not know {name}. Did you mean {near[0]}?")
    raise UserError(
        f"The bot does not know {name}. Install the App there; the server lists it when it runs."
    )
