"""The short-lived local site that sends a browser to GitHub, and receives the new App from it."""

from __future__ import annotations

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files

from aiohttp import web
from jinja2 import Template

from bot.errors import UserError
from bot.github import registration
from bot.github.errors import Refused, Unavailable
from bot.github.registration import Credentials
from bot.github.transport import Transport

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, slots=True)
class AppRequest:
    """The App that is wanted."""

    web_url: str
    name: str
    org: str | None
    webhook_url: str | None


class Handshake:
    """Receives a new App, which `keep` saves. After a failure, reloading tries again."""

    def __init__(
        self, wanted: AppRequest, transport: Transport, keep: Callable[[Credentials], None]
    ) -> None:
        self._wanted = wanted
        self._transport = transport
        self._keep = keep
        self._state = secrets.token_urlsafe(16)  # tells our visitor from any other
        self._converting = asyncio.Lock()
        self._credentials: Credentials | None = None
        self.port = 0
        self.done = asyncio.Event()

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/?state={self._state}"

    @asynccontextmanager
    async def listening(self, port: int) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_get("/", self._start)
        app.router.add_get("/created", self._finish, allow_head=False)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, LOOPBACK, port).start()
            except OSError as error:
                raise UserError(f"Cannot listen on port {port}: {error}") from error
            self.port = runner.addresses[0][1]
            yield
        finally:
            await runner.cleanup()

    def _admit(self, request: web.Request) -> None:
        given = request.query.get("state", "")
        if not (given.isascii() and secrets.compare_digest(given, self._state)):
            raise web.HTTPForbidden(text="Open the whole address that `trunkline setup` printed.\n")

    async def _start(self, request: web.Request) -> web.Response:
        self._admit(request)
        wanted = self._wanted
        # As the browser sees us, which differs behind a tunnel.
        back = f"http://{request.host}/created"
        homepage = f"{wanted.web_url}/{wanted.org or ''}"
        source = (files("bot.install") / "templates" / "create.html").read_text("utf-8")
        page = Template(source, autoescape=True).render(
            name=wanted.name,
            org=wanted.org,
            web_url=wanted.web_url,
            webhook_url=wanted.webhook_url,
            action=registration.creation_url(wanted.web_url, wanted.org, self._state),
            manifest=json.dumps(
                registration.manifest(wanted.name, homepage, back, wanted.webhook_url)
            ),
            permissions=registration.PERMISSIONS,
        )
        return web.Response(text=page, content_type="text/html")

    async def _finish(self, request: web.Request) -> web.Response:
        self._admit(request)
        async with self._converting:
            try:
                self._credentials = self._credentials or await registration.convert(
                    self._transport, self._wanted.web_url, request.query.get("code", "")
                )
                if not self.done.is_set():
                    self._keep(self._credentials)
            except (Unavailable, Refused, UserError) as error:
                raise web.HTTPBadGateway(
                    text=f"Set-up could not finish: {error}\n\nReload this page to try again. "
                    "If that fails too, generate a private key on the App's settings page, and run "
                    "`trunkline setup --app-id ID --key FILE`.\n"
                ) from error
            self.done.set()
        raise web.HTTPFound(self._credentials.app.install_url)
