"""Opens the database and brings its tables up to date."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, event, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine

from bot.errors import UserError
from bot.store.base import Table

HEAD = "0001"  # the newest migration; knowing it saves loading Alembic at every start


class StoreError(UserError):
    """The database cannot be used; the text says why."""


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self.engine = engine

    def session(self) -> AsyncSession:
        # Nothing is written before `commit`, so no write lock is held while GitHub is awaited.
        return AsyncSession(self.engine, autoflush=False, expire_on_commit=False)

    def insert_new(self, table: type[Table]) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that passes over rows which are there already."""
        if self.engine.dialect.name == "postgresql":
            return postgresql.insert(table).on_conflict_do_nothing()
        return sqlite.insert(table).on_conflict_do_nothing()


@asynccontextmanager
async def open_database(location: str | Path) -> AsyncIterator[Database]:
    engine = _engine(location)
    try:
        async with engine.connect() as connection:
            if await connection.run_sync(_revision) != HEAD:
                from bot.store.migrate import upgrade

                await connection.run_sync(upgrade)
        yield Database(engine)
    finally:
        await engine.dispose()


def _engine(location: str | Path) -> AsyncEngine:
    if isinstance(location, str):
        url = make_url(location).set(drivername="postgresql+asyncpg")
        return create_async_engine(url, pool_pre_ping=True, max_overflow=40)
    location.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = URL.create("sqlite+aiosqlite", database=str(location))
    engine = create_async_engine(url, connect_args={"timeout": 30}, max_overflow=40)
    event.listen(engine.sync_engine, "connect", _make_durable)
    return engine


def _make_durable(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    cursor.execute("PRAGMA journal_mode = WAL")
    cursor.execute("PRAGMA synchronous = FULL")
    cursor.close()


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
