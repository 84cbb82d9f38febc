"""Looks at a database without creating or upgrading it."""

from __future__ import annotations

from contextlib import AsyncExitStack
from pathlib import Path

from bot.store.database import StoreError, _revision, _why_not_opened, make_engine


async def stored_revision(location: str | Path) -> str | None:
    """The migration that it has reached, or None if it has no tables yet."""
    async with AsyncExitStack() as stack:
        try:
            if isinstance(location, Path) and not location.exists():
                return None
            engine = make_engine(location)
            stack.push_async_callback(engine.dispose)
            async with engine.connect() as connection:
                return await connection.run_sync(_revision)
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(_why_not_opened(location, error)) from None
