"""The story tests' bot and sandbox, for benchmarks that count work or move the clock themselves."""

import logging
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bot.logs import configure_logs
from bot.sandbox import Sandbox
from tests.harness import REQUIRE_TEST, Bot, Clock, Team


@asynccontextmanager
async def stage(config: str = REQUIRE_TEST) -> AsyncIterator[Team]:
    configure_logs(logging.ERROR)
    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), clock) as github:
            bot = Bot(github, clock)
            await bot.start()
            try:
                team = Team(github.people, bot)
                team.configure(config)
                await bot.settle()
                yield team
            finally:
                await bot.kill()
