"""Moments that all replicas remember, such as when a shared duty was last done."""

from __future__ import annotations

from sqlalchemy.ext.asyncio import AsyncSession

from bot.store.tables import Mark


async def mark(db: AsyncSession, name: str) -> Mark:
    """A new one stands at 0. Only the holder of the duty's lock may ask."""
    found = await db.get(Mark, name)
    if found is None:
        db.add(found := Mark(name=name, at=0))
        await db.commit()
    return found
