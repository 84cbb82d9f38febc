"""Dashboard sessions that were signed out of, kept until their cookies would have expired."""

from __future__ import annotations

from sqlalchemy.ext.asyncio import AsyncSession

from bot.store.tables import Mark

SIGNED_OUT = "signed out "


async def end_session(db: AsyncSession, session_id: str, until: float) -> None:
    await db.merge(Mark(name=SIGNED_OUT + session_id, at=until))
    await db.commit()


async def has_ended(db: AsyncSession, session_id: str) -> bool:
    return await db.get(Mark, SIGNED_OUT + session_id) is not None
