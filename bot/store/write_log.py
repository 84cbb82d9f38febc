"""The writes to GitHub that all replicas have made lately."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import delete, insert, select

from bot.store.database import Database
from bot.store.replica_tables import Write

KEPT_SECONDS = 3600


class WriteLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    @asynccontextmanager
    async def enter(
        self, installation_id: int, repo_id: int | None, at: float
    ) -> AsyncIterator[list[tuple[float, int | None]]]:
        """Gives the other writes, oldest first. This one is struck out if the block raises.

        It is entered before the others are read, so two replicas cannot both take the last place.
        """
        mine = insert(Write).values(installation_id=installation_id, repo_id=repo_id, at=at)
        recent = select(Write.at, Write.repo_id).where(
            Write.installation_id == installation_id, Write.at > at - KEPT_SECONDS
        )
        async with self._database.autocommit.connect() as connection:
            row_id = await connection.scalar(mine.returning(Write.id))
            others = await connection.execute(recent.where(Write.id != row_id).order_by(Write.at))
            try:
                yield [(row.at, row.repo_id) for row in others]
            except Exception:
                await connection.execute(delete(Write).where(Write.id == row_id))
                raise
