"""GET /healthz and /readyz. Anyone may ask, so neither names a repository or a cause in detail."""

from __future__ import annotations

import asyncio
import errno
import os
import shutil
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from aiohttp import web
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncSession

from bot.service.scheduler import Scheduler
from bot.step.context import Services
from bot.store.tables import NO_REPOSITORY, Delivery, Mark
from bot.web.page_cache import Page, PageCache

TIMEOUT = 2  # seconds
PROBE_BYTES = 16 * 2**10
MIN_FREE_BYTES = 16 * 2**20
TEXT = "text/plain; charset=utf-8"


def add_probes(app: web.Application, services: Services, scheduler: Scheduler) -> None:
    # Its own, so that a rush on the dashboard cannot fail the probe.
    cache = PageCache(services.clock)

    async def check() -> Page:
        if fault := await _storage_fault(services):
            return Page(f"not ready: {fault}\n".encode(), 503, TEXT)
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


async def _storage_fault(services: Services) -> str | None:
    """Try the database and the mirrors' folder. A full disk shows only when they are written."""
    fault = "the database does not answer"
    try:
        async with asyncio.timeout(TIMEOUT), services.database.session() as db:
            await db.scalar(select(Mark.name).limit(1))
            fault = "the database cannot be written, and its disk may be full"
            await _write_row(db, services.clock())
            fault = "the data folder cannot be written, and its disk may be full"
            await asyncio.to_thread(_write_file, services.settings.data_dir)
    except (SQLAlchemyError, OSError):
        return fault
    return None


async def _write_row(db: AsyncSession, now: float) -> None:
    """Store as much as a webhook would, and delete it."""
    row = Delivery(
        guid=str(uuid4()),
        event="probe",
        repo_id=NO_REPOSITORY,
        payload=os.urandom(PROBE_BYTES),
        received_at=now,
        state="done",
    )
    db.add(row)
    await db.commit()
    await db.delete(row)
    await db.commit()


def _write_file(data_dir: Path) -> None:
    mirrors = data_dir / "mirrors"  # it may be a disk of its own
    for folder in (data_dir, mirrors) if mirrors.exists() else (data_dir,):
        if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
            raise OSError(errno.ENOSPC, "too little room for a fetch")
        with TemporaryFile(dir=folder) as file:
            file.write(bytes(PROBE_BYTES))
