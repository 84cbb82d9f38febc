"""Gives one worker at a time the right to act on a repository."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy.ext.asyncio import AsyncSession

from bot.store.database import Database


class LockLost(Exception):
    """Another replica may have taken over; nothing more may be written."""


class Lock:
    def __init__(self, database: Database) -> None:
        self._database = database

    def session(self) -> AsyncSession:
        return self._database.session()

    async def confirm(self) -> None:
        """Raises LockLost. With SQLite there is one process, which cannot lose its locks."""


@asynccontextmanager
async def try_lock(database: Database, key: int) -> AsyncIterator[Lock | None]:
    """None if another replica holds it."""
    yield Lock(database)
