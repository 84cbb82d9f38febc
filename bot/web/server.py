"""The running bot: its database, its scheduler and its HTTP server."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass

from aiohttp import web
from aiohttp.typedefs import Handler
from filelock import FileLock, Timeout

from bot.facts import Clock
from bot.github.app import GitHubApp
from bot.service.scan import remember_first_start
from bot.service.scheduler import Scheduler
from bot.settings import Settings, SettingsError
from bot.step.cache import Cache
from bot.step.context import Services
from bot.store.database import open_database
from bot.store.inbox import Inbox
from bot.web.dashboard import Dashboard
from bot.web.metrics import Metrics
from bot.web.probes import add_probes
from bot.web.webhook import MAX_BYTES, Webhook

TIME_CHECK_SECONDS = 3  # GitHub waits ten for the answer to a webhook


@dataclass(frozen=True)
class Server:
    services: Services
    scheduler: Scheduler
    port: int


@asynccontextmanager
async def open_server(settings: Settings, clock: Clock = time.time) -> AsyncIterator[Server]:
    """Listens and stores. Nothing is acted on until the scheduler is run."""
    secret = settings.secret()
    async with AsyncExitStack() as stack:
        github = GitHubApp(settings, clock)
        stack.enter_context(closing(github.transport))
        clock = github.clock
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(settings.data_dir / "serve.lock", timeout=0))
        except Timeout as error:
            raise SettingsError(f"Another server is using {settings.data_dir}.") from error
        except OSError as error:
            raise SettingsError(f"TRUNKLINE_DATA_DIR cannot be written: {error}") from error
        database = await stack.enter_async_context(open_database(settings.database))
        await github.confirm_time(TIME_CHECK_SECONDS)
        services = Services(settings, database, github, clock, Cache(clock))
        await remember_first_start(services)
        scheduler = Scheduler(services)
        stack.push_async_callback(scheduler.stop)

        @web.middleware
        async def on_time(request: web.Request, handler: Handler) -> web.StreamResponse:
            if request.path not in ("/healthz", "/readyz"):
                await github.confirm_time(TIME_CHECK_SECONDS)
            return await handler(request)

        app = web.Application(client_max_size=MAX_BYTES, middlewares=[on_time])
        webhook = Webhook(secret, Inbox(database), clock, scheduler.wake)
        metrics = Metrics(database, clock)
        app.router.add_post("/webhook", metrics.counting(webhook.receive))
        add_probes(app, services, scheduler)
        Dashboard(services, metrics).add_to(app)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=2, auto_decompress=False)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            raise SettingsError(
                f"Cannot listen on {settings.host}:{settings.port}: {error}"
            ) from error
        yield Server(services, scheduler, runner.addresses[0][1])


@asynccontextmanager
async def working(server: Server) -> AsyncIterator[None]:
    task = asyncio.create_task(server.scheduler.run())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
