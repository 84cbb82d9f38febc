"""Stores deliveries durably. Those that arrive during one commit share the next."""

from __future__ import annotations

import asyncio
from functools import cache
from itertools import chain
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession

from bot.store.database import Database
from bot.store.tables import Delivery

CHANNEL = "deliveries"
MAX_ROWS = 128  # in one statement
WRITE_SECONDS = 30  # GitHub has given up by then

Row = tuple[str, str, int, bytes, float]


class NotStored(Exception):
    """The delivery must not be acknowledged."""


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[tuple[Row, asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def put(self, guid: str, event: str, repo_id: int, payload: bytes, at: float) -> None:
        """Returns once the delivery is on disk. A repeated one changes nothing."""
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append(((guid, event, repo_id, payload, at), stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        await stored

    async def _write(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_ROWS], self._waiting[MAX_ROWS:]
            why = None
            try:
                await self._insert([row for row, _ in batch])
            except Exception as error:
                why = repr(error.orig if isinstance(error, DBAPIError) else error)
            for _, stored in batch:
                if stored.cancelled():
                    continue
                if why:
                    stored.set_exception(NotStored(why))
                else:
                    stored.set_result(None)

    async def _insert(self, rows: list[Row]) -> None:
        """Straight to the driver: through SQLAlchemy this takes seven trips to SQLite's thread."""
        is_shared, values = self._database.is_shared, tuple(chain.from_iterable(rows))
        statement = _statement(len(rows), is_shared)
        async with asyncio.timeout(WRITE_SECONDS), self._database.engine.connect() as connection:
            driver: Any = (await connection.get_raw_connection()).driver_connection
            if is_shared:
                await driver.execute(statement, *values)
            else:
                await driver.execute_fetchall(statement, values)


@cache
def _statement(rows: int, is_shared: bool) -> str:
    """It commits by itself: Python's sqlite3 opens no transaction for one that starts with WITH."""
    sign = "$" if is_shared else "?"
    values = ", ".join(
        "({}, 'new')".format(", ".join(f"{sign}{row * 5 + n}" for n in range(1, 6)))
        for row in range(rows)
    )
    insert = (
        "INSERT INTO deliveries (guid, event, repo_id, payload, received_at, state) "
        f"VALUES {values} ON CONFLICT DO NOTHING"
    )
    if is_shared:
        return f"WITH stored AS ({insert}) SELECT pg_notify('{CHANNEL}', '')"
    return f"WITH unused AS (SELECT 1) {insert}"


def request_cycle(session: AsyncSession, repo_id: int, now: float, event: str = "nudge") -> None:
    """Have the server cycle a repository, in the way that a webhook would."""
    session.add(
        Delivery(guid=str(uuid4()), event=event, repo_id=repo_id, payload=b"{}", received_at=now)
    )


@event.listens_for(Delivery, "after_insert")
def _announce(_: object, connection: Connection, __: object) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"NOTIFY {CHANNEL}")
