"""Hears of new deliveries from other processes, through PostgreSQL."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

import structlog

from bot.store.database import APPLICATION, Database
from bot.store.inbox import CHANNEL
from bot.store.locks import LEASE_SECONDS

# The server's idle timeouts do not run while it waits for a client in the middle of a statement.
END_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = $1
      AND state = 'active' AND wait_event_type = 'Client'
      AND state_change < now() - make_interval(secs => $2)
"""
log = structlog.get_logger()


async def listen(
    database: Database, wake: Callable[[], None], lease: float = LEASE_SECONDS
) -> None:
    """Call `wake` on each notification, until cancelled. The timer finds any that is missed."""
    while True:
        try:
            await _listen_once(database, wake, lease)
        except Exception as error:
            log.warning("not listening to the database", why=str(error))
        await asyncio.sleep(lease / 5)


async def _listen_once(database: Database, wake: Callable[[], None], lease: float) -> None:
    async with database.engine.connect() as connection:
        driver: Any = (await connection.get_raw_connection()).driver_connection
        try:
            # A frozen listener would keep the server from discarding notifications.
            await driver.execute(f"SET idle_session_timeout = {lease * 1000:.0f}")
            await driver.add_listener(CHANNEL, lambda *_: wake())
            while True:
                await driver.execute(END_STALLED, APPLICATION, lease, timeout=lease)
                await asyncio.sleep(lease / 5)
        finally:
            await connection.invalidate()
