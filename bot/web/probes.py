"""GET /healthz and /readyz. Anyone may ask, so neither names a repository or a cause in detail."""

from __future__ import annotations

import asyncio

from aiohttp import web
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from bot.service.scheduler import Scheduler
from bot.step.context import Services
from bot.store.tables import Mark
from bot.web.page_cache import Page, PageCache

DATABASE_SECONDS = 2
TEXT = "text/plain; charset=utf-8"


def add_probes(app: web.Application, services: Services, scheduler: Scheduler) -> None:
    cache = PageCache(
        services.clock
    )  # its own, so that a rush on the dashboard cannot fail the probe

    async def check() -> Page:
        try:
            async with asyncio.timeout(DATABASE_SECONDS), services.database.session() as db:
                await db.scalar(select(Mark.name).limit(1))
        except (SQLAlchemyError, OSError):
            return Page(b"not ready: the database does not answer\n", 503, TEXT)
        return Page(b"ready\n", 200, TEXT)

    async def ready(_: web.Request) -> web.Response:
        # Once is enough: while GitHub's API is down, webhooks should still be taken and stored.
        if not scheduler.has_scanned:
            return web.Response(status=503, text="not ready: GitHub has not been reached yet\n")
        return (await cache.get("ready", check)).response({})

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
