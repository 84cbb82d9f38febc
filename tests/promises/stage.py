"""One sandbox and one bot for many scenarios, each on a repository that is deleted afterwards."""

import asyncio
import gc
import itertools
import logging
import shutil
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import structlog

from bot.sandbox import Sandbox
from bot.store.database import open_database
from tests.harness import Bot, Clock
from tests.promises import lasting
from tests.promises.scenario import Scenario

MEMORY = Path("/dev/shm")
LIFETIME = 40  # scenarios; then the sandbox's logs and the bot's tables start afresh


class Stage:
    def __init__(self, empty_database):
        self._empty_database = empty_database
        self._stack = AsyncExitStack()
        self._names = (f"demo/app-{number}" for number in itertools.count())
        self._left = 0

    async def begin(self, setting):
        """A scenario that did not reach `end` leaves nothing behind for the next."""
        if not self._left:
            await self.close()
            await self._open()
        self._left_if_ended, self._left = (self._left or LIFETIME) - 1, 0
        self.bot.clock.now += lasting.HOUR  # so that the last one's writes no longer count
        lasting.real_limits(self.github.faults)
        scenario = Scenario(self.bot, self.github.add_repo(next(self._names)), setting, self.errors)
        await self.bot.settle()
        return scenario

    async def end(self, scenario):
        await scenario.finish()
        scenario.repo.api("admin", "DELETE")
        self._left = self._left_if_ended

    @asynccontextmanager
    async def scenario(self, setting):
        scenario = await self.begin(setting)
        yield scenario
        await self.end(scenario)

    async def close(self):
        await self._stack.aclose()

    async def _open(self):
        stack, clock = self._stack, Clock()
        scratch = tempfile.TemporaryDirectory(
            prefix="promises-", dir=MEMORY if MEMORY.is_dir() else None, ignore_cleanup_errors=True
        )
        folder = Path(stack.enter_context(scratch))
        self._collect_errors()
        gc.freeze()  # so that no collection walks the imported modules
        stack.callback(gc.unfreeze)
        self.github = await stack.enter_async_context(Sandbox(folder, clock))
        self.github.people.api("admin", "DELETE")
        (folder / "bot").mkdir()
        path = Path(shutil.copy(self._empty_database, folder / "bot"))
        # The engine outlives restarts: compiling its statements anew costs more than a merge.
        database = await stack.enter_async_context(open_database(path))
        stack.enter_context(patch("bot.web.server.open_database", lambda _: nullcontext(database)))
        self.bot = Bot(
            self.github,
            clock,
            writes_per_minute=lasting.WRITES_PER_MINUTE,
            writes_per_hour=lasting.WRITES_PER_HOUR,
        )
        await self.bot.start()
        stack.push_async_callback(self.bot.kill)
        await asyncio.wait_for(self.bot.settle(), 60)

    def _collect_errors(self):
        self.errors = []

        def collect(_, level, event):
            if "exception" in event:
                self.errors.append(event["exception"])
            raise structlog.DropEvent

        structlog.configure(
            processors=[structlog.processors.format_exc_info, collect],
            wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR),
        )
        self._stack.callback(structlog.reset_defaults)
