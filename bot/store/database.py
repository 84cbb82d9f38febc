"""Opens the database and brings its tables up to date."""

from __future__ import annotations

import re
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, event, inspect, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, create_async_engine

from bot.errors import UserError
from bot.store.base import Table

HEAD = "0007"  # the newest migration; knowing it saves loading Alembic at every start
APPLICATION = "trunkline"
OLDEST = {
    "postgresql": ("PostgreSQL 14", (14,)),  # the first that can end an idle session
    "sqlite": ("SQLite 3.35", (3, 35)),  # RETURNING; and since 3.32, over 999 values a statement
}
# Nothing is written before `commit`, so no write lock is held while GitHub is awaited.
SESSION: dict[str, Any] = {"autoflush": False, "expire_on_commit": False}
# Classes of SQLSTATE: connection, read-only standby, deadlock, full disk, shutdown, I/O.
SERVER_ERRORS = ("08", "25", "40", "53", "57", "58")
MALFORMED = "TRUNKLINE_DATABASE_URL is malformed. Percent-encode any of @:/?# in its password."


class StoreError(UserError):
    """The database cannot be used; the text says why."""


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self.engine = engine
        self.is_shared = engine.dialect.name == "postgresql"
        self.replica = secrets.token_hex(8)
        # Each statement commits by itself, so a frozen process leaves no transaction open.
        self.autocommit = engine.execution_options(isolation_level="AUTOCOMMIT")

    def session(self) -> AsyncSession:
        return AsyncSession(self.engine, **SESSION)

    def insert_new(self, table: type[Table]) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that passes over rows which are there already."""
        if self.is_shared:
            return postgresql.insert(table).on_conflict_do_nothing()
        return sqlite.insert(table).on_conflict_do_nothing()


@asynccontextmanager
async def open_database(location: str | Path, *, upgrade: bool = True) -> AsyncIterator[Database]:
    async with _opened(location, partial(_prepare, may_upgrade=upgrade)) as (engine, _):
        yield Database(engine)


async def stored_revision(location: str | Path) -> str | None:
    """The migration that it has reached, or None if it has no tables yet. Changes nothing."""
    if isinstance(location, Path) and not location.exists():
        return None
    async with _opened(location, _revision) as (_, revision):
        return revision


@asynccontextmanager
async def _opened(
    location: str | Path, first: Callable[[Connection], str | None]
) -> AsyncIterator[tuple[AsyncEngine, str | None]]:
    async with AsyncExitStack() as stack:
        try:
            engine = make_engine(location)
            stack.push_async_callback(engine.dispose)
            async with engine.connect() as connection:
                answer = await connection.run_sync(first)
        except UserError:
            raise
        except Exception as error:
            raise StoreError(_why_not_opened(location, error)) from None
        yield engine, answer


def make_engine(location: str | Path) -> AsyncEngine:
    if isinstance(location, str):
        return _postgresql(location)
    location.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = URL.create("sqlite+aiosqlite", database=str(location))
    engine = create_async_engine(
        url, connect_args={"timeout": 30}, max_overflow=40, hide_parameters=True
    )
    event.listen(engine.sync_engine, "connect", _make_durable)
    return engine


def _postgresql(url: str) -> AsyncEngine:
    scheme = re.match(r"(?i)postgres(ql)?(\+\w+)?://", url := url.strip())
    if not scheme:
        raise StoreError(
            "TRUNKLINE_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE. "
            "Leave it unset for SQLite."
        )
    if not re.fullmatch(r"([^@/?#]*@)?[^@]*", url[scheme.end() :].partition("?")[0]):
        raise StoreError(MALFORMED)
    settings = {"application_name": APPLICATION, "idle_in_transaction_session_timeout": "60s"}
    # The driver reads the URL itself, so that `sslmode` and the like mean what they do to psql.
    dsn = f"postgresql://{url[scheme.end() :]}"
    engine = create_async_engine(
        "postgresql+asyncpg://",
        connect_args={"dsn": dsn, "timeout": 10, "server_settings": settings},
        pool_pre_ping=True,
        pool_size=24,
        max_overflow=8,
        hide_parameters=True,
    )
    event.listen(engine.sync_engine, "handle_error", _as_operational)
    return engine


def _as_operational(context: ExceptionContext) -> Exception | None:
    """Raise the server's own errors as such: they are no fault of the step that met them."""
    error = context.original_exception
    if not context.is_pre_ping and str(getattr(error, "sqlstate", "")).startswith(SERVER_ERRORS):
        return OperationalError(None, None, error)
    return None


def _prepare(connection: Connection, may_upgrade: bool) -> None:
    name, oldest = OLDEST[connection.dialect.name]
    if (connection.dialect.server_version_info or ()) < oldest:
        raise StoreError(f"Trunkline needs {name} or later.")
    revision = _revision(connection)
    if revision == HEAD:
        return
    if revision and revision > HEAD:
        raise StoreError(
            "The database is from a newer release of Trunkline, and was left untouched."
        )
    if not may_upgrade:
        raise StoreError(
            "The database is not at this release's version. Run `trunkline db upgrade`."
        )
    from alembic.util import CommandError

    from bot.store.migrate import upgrade

    try:
        upgrade(connection)
    except CommandError as error:
        raise StoreError(f"The database cannot be upgraded, and is untouched: {error}") from error


def _why_not_opened(location: str | Path, error: Exception) -> str:
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(location, Path):
        return f"The database {location} cannot be opened: {cause}"
    # In a malformed URL, any part that the driver quotes could be a piece of the password.
    if isinstance(cause, ValueError) or isinstance(cause and cause.__cause__, ValueError):
        return MALFORMED
    why = str(cause) or "the server does not answer"
    return f"The database of TRUNKLINE_DATABASE_URL cannot be opened: {why}"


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
