"""Looks after this replica's own mirrors, while no merge needs them."""

from __future__ import annotations

import asyncio
import os
import shutil
from pathlib import Path

import structlog
from sqlalchemy import select

from bot.git.errors import GitError
from bot.service.pruning import DAY
from bot.step.context import Services
from bot.store.queries import active_entries
from bot.store.replica_tables import Removal
from bot.store.tables import Repo

RECHECK_INTERVAL = 3600
STAMP = "tidied"  # a file in the mirror, so that the time outlasts a restart and goes with it
log = structlog.get_logger()


async def tidy_mirrors(services: Services) -> float:
    """Tidy each mirror daily, or weekly if its queue is never empty. Returns the next time."""
    for folder in sorted((services.settings.data_dir / "mirrors").glob("*.git")):
        if not folder.stem.isdecimal():
            continue
        served = select(Repo).where(Repo.id.not_in(select(Removal.repo_id)))
        async with services.database.session() as db:
            repo = await db.scalar(served.where(Repo.id == int(folder.stem)))
            is_busy = repo and await active_entries(db, repo.id)
        stamp, now = folder / STAMP, services.clock()
        try:
            if repo is None:
                await asyncio.to_thread(shutil.rmtree, folder)
            elif not stamp.exists():
                _set_time(stamp, now)
            elif now >= stamp.stat().st_mtime + (7 * DAY if is_busy else DAY):
                await services.mirror(repo).tidy()
                _set_time(stamp, now)
        except (GitError, OSError) as error:
            log.warning("mirror not tidied", repo=int(folder.stem), why=str(error))
    return services.clock() + RECHECK_INTERVAL


def _set_time(stamp: Path, now: float) -> None:
    stamp.touch()
    os.utime(stamp, (now, now))
