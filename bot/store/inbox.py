"""Stores deliveries durably. Those that arrive during one commit share the next."""

from __future__ import annotations

import asyncio
from typing import Any
from uuid import uuid4

from sqlalchemy.ext.asyncio import AsyncSession

from bot.store.database import Database
from bot.store.tables import Delivery


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.insert_new(Delivery)
        self._waiting: list[tuple[dict[str, Any], asyncio.Future[None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def put(self, guid: str, event: str, repo_id: int, payload: bytes, at: float) -> None:
        """Returns once the delivery is on disk. A repeated one changes nothing."""
        row = {
            "guid": guid,
            "event": event,
            "repo_id": repo_id,
            "payload": payload,
            "received_at": at,
        }
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((row, stored))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        await asyncio.shield(stored)

    async def _write(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                async with self._database.engine.begin() as connection:
                    await connection.execute(self._insert, [row for row, _ in batch])
            except Exception as error:
                for _, stored in batch:
                    stored.set_exception(error)
            else:
                for _, stored in batch:
                    stored.set_result(None)


def nudge(session: AsyncSession, repo_id: int, now: float, event: str = "nudge") -> None:
    """Have the server visit a repository, in the way that a webhook would."""
    session.add(
        Delivery(guid=str(uuid4()), event=event, repo_id=repo_id, payload=b"{}", received_at=now)
    )
