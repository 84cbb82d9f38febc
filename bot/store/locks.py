"""Gives one worker at a time the right to act on a repository.

On PostgreSQL a lock belongs to a connection, which the server ends once it falls silent. All that
the holder stores goes through that connection, so whoever has lost the lock cannot commit either.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

from bot.store.database import SESSION, Database
from bot.store.replica_tables import Holder

LEASE_SECONDS = 10
STATEMENT_SECONDS = 60  # then the server is taken to be out of reach
TAKE = """
    SELECT set_config('idle_session_timeout', $2, false),
           set_config('idle_in_transaction_session_timeout', $2, false)
    WHERE pg_try_advisory_lock($1)
"""
RELEASE = """
    SELECT pg_advisory_unlock_all();
    RESET idle_session_timeout;
    RESET idle_in_transaction_session_timeout
"""


class LockLost(Exception):
    """Another replica may have taken over; nothing more may be written."""


class Lock:
    """A repository's lock. With SQLite there is one process, which cannot lose it."""

    changed_hands = False  # another replica has held it since this one last did

    def __init__(self, database: Database) -> None:
        self._database = database

    def session(self) -> AsyncSession:
        return self._database.session()

    async def confirm(self) -> None:
        """Raise LockLost unless the lock is still held."""


class _ServerLock(Lock):
    def __init__(self, database: Database, connection: AsyncConnection, driver: Any) -> None:
        super().__init__(database)
        self._connection = connection
        self._driver = driver
        self._turn = asyncio.Lock()

    def session(self) -> AsyncSession:
        return _FencedSession(self._connection, info={"lock": self}, **SESSION)

    async def confirm(self) -> None:
        async with self.in_turn():
            await self._driver.execute("SELECT")

    @asynccontextmanager
    async def in_turn(self) -> AsyncIterator[None]:
        """Use the connection alone. Raise if it broke, as SQLAlchemy's next would hold no lock."""
        async with self._turn:
            if self._driver.is_closed():
                raise LockLost("the database ended the connection that held the lock")
            limit = asyncio.get_running_loop().call_later(STATEMENT_SECONDS, self._driver.terminate)
            try:
                yield
            except Exception as error:
                if self._driver.is_closed():
                    raise LockLost("the connection that held the lock broke") from error
                raise
            finally:
                limit.cancel()

    @asynccontextmanager
    async def kept(self, lease: float) -> AsyncIterator[None]:
        heartbeat = asyncio.create_task(self._beat(lease))
        try:
            yield
            await self._turn.acquire()  # cancelling a beat under way could hit the next statement
            self._turn.release()
        finally:
            heartbeat.cancel()
            await asyncio.wait([heartbeat])

    async def _beat(self, lease: float) -> None:
        while not self._driver.is_closed():
            await asyncio.sleep(lease / 5)
            with suppress(Exception):  # an error in a failed transaction is a sign of life too
                await self.confirm()

    async def claim(self, key: int) -> None:
        mine = {"replica": self._database.replica}
        claim = insert(Holder).values(key=key, **mine)
        claim = claim.on_conflict_do_update(
            index_elements=[Holder.key], set_=mine, where=Holder.replica != mine["replica"]
        )
        async with self.session() as db:
            self.changed_hands = await db.scalar(claim.returning(Holder.key)) is not None
            await (db.commit() if self.changed_hands else db.rollback())


def _fenced(method: Callable[..., Any]) -> Any:
    async def call(self: AsyncSession, *arguments: Any, **options: Any) -> Any:
        async with self.info["lock"].in_turn():
            return await method(self, *arguments, **options)

    return call


class _FencedSession(AsyncSession):
    """A session that takes turns with the heartbeat on the lock's connection."""

    commit = _fenced(AsyncSession.commit)
    execute = _fenced(AsyncSession.execute)
    flush = _fenced(AsyncSession.flush)
    get = _fenced(AsyncSession.get)
    get_one = _fenced(AsyncSession.get_one)
    merge = _fenced(AsyncSession.merge)
    refresh = _fenced(AsyncSession.refresh)
    rollback = _fenced(AsyncSession.rollback)
    run_sync = _fenced(AsyncSession.run_sync)
    scalar = _fenced(AsyncSession.scalar)

    async def close(self) -> None:
        with suppress(LockLost):  # the server has rolled back by itself
            await _fenced(AsyncSession.close)(self)
        self.expunge_all()  # even so, its rows must be free to join the next session


@asynccontextmanager
async def try_lock(
    database: Database, key: int, lease: float = LEASE_SECONDS
) -> AsyncIterator[Lock | None]:
    """Take the lock, or give None if another replica holds it."""
    if not database.is_shared:
        yield Lock(database)
        return
    async with database.engine.connect() as connection:
        driver: Any = (await connection.get_raw_connection()).driver_connection
        lock, is_clean = _ServerLock(database, connection, driver), False
        try:
            async with lock.in_turn():
                is_clean = not await driver.fetch(TAKE, key, f"{lease * 1000:.0f}ms")
            if is_clean:
                yield None
                return
            await lock.claim(key)
            async with lock.kept(lease):
                yield lock
            with suppress(LockLost):
                async with lock.in_turn():
                    await driver.execute(RELEASE)
                is_clean = True
        finally:
            if not is_clean:  # the pool must never lend out a connection that may hold a lock
                await connection.invalidate()
