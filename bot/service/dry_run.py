"""Runs a step beside the server, on a database and a mirror that are thrown away."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.github.app import GitHubApp
from bot.settings import Settings
from bot.step.cache import Cache
from bot.step.context import Cycle, Services, StepContext, mirror_path
from bot.store.database import open_database
from bot.store.locks import Lock
from bot.store.tables import Repo


@asynccontextmanager
async def dry_run(settings: Settings, real: Repo) -> AsyncIterator[StepContext]:
    github = GitHubApp(settings, time.time)
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(github.transport), TemporaryDirectory(dir=settings.data_dir) as folder:
        scratch = settings.model_copy(update={"data_dir": Path(folder), "database_url": None})
        with suppress(OSError):  # without a copy, the repository is fetched whole
            shutil.copytree(
                mirror_path(settings, real.id),
                mirror_path(scratch, real.id),
                copy_function=os.link,  # git replaces its files, all but FETCH_HEAD
                ignore=shutil.ignore_patterns("FETCH_HEAD", "*.lock"),
            )
        async with open_database(scratch.database) as database, database.session() as db:
            repo = Repo(**{column.key: getattr(real, column.key) for column in Repo.__table__.c})
            db.add(repo)
            services = Services(scratch, database, github, time.time, Cache(time.time))
            app = await github.identity()
            yield StepContext(
                Cycle(services, app, repo.id, "merge", Lock(database), began=0), db, repo
            )
