"""Runs in a release's own environment. Each line of input sets its clock and gives it a turn."""

import asyncio
import sys

import structlog

from bot.settings import load_settings
from bot.web.server import open_server


async def main():
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    now = float(sys.argv[1])
    async with open_server(load_settings(), lambda: now) as server:
        print(flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            now = float(line)
            had_work = await server.scheduler.start_due()
            await server.scheduler.drain()
            print("worked" * had_work, flush=True)


asyncio.run(main())
