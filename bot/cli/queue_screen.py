"""`queue`, once or as it changes."""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import AsyncIterator

from rich.console import Group

from bot.cli import layout, terminal
from bot.cli.connection import Store
from bot.store import reports
from bot.store.views import RepositoryView

REFRESH_SECONDS = 1


async def print_once(store: Store, *, as_json: bool) -> None:
    found = await reports.repositories(store.db, store.scope, store.now)
    terminal.report(found, layout.queues(found, store.now), as_json=as_json)


async def follow(store: Store, *, as_json: bool) -> None:
    """Redraws a terminal. A pipe gets the listing, or a line of JSON, at each change."""
    if sys.stdout.isatty() and not as_json:
        from rich.live import Live

        with Live(console=terminal.console(), auto_refresh=False) as live:
            async for found, now in _readings(store):
                live.update(Group(*layout.queues(found, now)), refresh=True)
    last = None
    async for found, now in _readings(store):
        if found != last and as_json:
            terminal.show_json(found, indent=None)
        elif found != last:
            terminal.show(*layout.queues(found, now), "")
        last = found


async def _readings(store: Store) -> AsyncIterator[tuple[list[RepositoryView], float]]:
    while True:
        now = time.time()
        found = await reports.repositories(store.db, store.scope, now)
        await store.db.close()  # the next reading starts afresh, and no transaction stays open
        yield found, now
        await asyncio.sleep(REFRESH_SECONDS)
