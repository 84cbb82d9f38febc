"""POST /webhook: verify, store, and only then answer."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from urllib.parse import unquote_to_bytes

import msgspec
import structlog
from aiohttp import web

from bot.facts import Clock
from bot.github import events
from bot.github.events import decode_installation_event
from bot.store.inbox import Inbox, NotStored
from bot.store.tables import NO_REPOSITORY

MAX_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger
LARGE_BYTES = 1024 * 1024
LARGE_AT_ONCE = 4  # a body must be read whole before it is known who sent it
READ_SECONDS = 30  # GitHub has given up by then
MAX_GUID_LENGTH = 200
MAX_REPOSITORY_ID = 2**62 - 1  # its locks must fit 64 bits
log = structlog.get_logger()


class Webhook:
    def __init__(self, secret: bytes, inbox: Inbox, clock: Clock, wake: Callable[[], None]) -> None:
        self._secret = secret
        self._inbox = inbox
        self._clock = clock
        self._wake = wake
        self._large = asyncio.Semaphore(LARGE_AT_ONCE)

    async def receive(self, request: web.Request) -> web.Response:
        headers = request.headers
        if (request.content_length or 0) > MAX_BYTES:
            return web.Response(status=413, text="A delivery may be 25 MB at most.\n")
        signature = headers.get("X-Hub-Signature-256")
        try:
            body = await self._read(request) if signature else b""
        except TimeoutError:
            return web.Response(status=408, text=f"The body took over {READ_SECONDS} seconds.\n")
        if not signature or not events.is_signed(self._secret, body, signature):
            return web.Response(status=401, text="The signature is missing or wrong.\n")
        name, guid = headers.get("X-GitHub-Event"), headers.get("X-GitHub-Delivery")
        if not name or not guid or len(guid) > MAX_GUID_LENGTH or not guid.isprintable():
            return web.Response(
                status=400, text="X-GitHub-Event and X-GitHub-Delivery are needed.\n"
            )
        if name not in events.WANTED:
            return web.Response(status=202)
        if body.startswith(b"payload="):  # the content type "form"
            body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
        try:
            event = events.decode(body)
            short = decode_installation_event(body) if name in events.INSTALLATION_EVENTS else event
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            log.warning("webhook not understood", delivery=guid, name=name, why=str(error))
            return web.Response(status=400, text=f"The payload cannot be read: {error}\n")

        about = None if name in events.INSTALLATION_EVENTS else event.repository
        repo_id = about.id if about else NO_REPOSITORY
        if not 0 <= repo_id <= MAX_REPOSITORY_ID:
            return web.Response(status=400, text="The repository's id is out of range.\n")
        try:
            await self._inbox.put(guid, name, repo_id, events.encode(short), self._clock())
        except NotStored as error:
            log.error("webhook not stored", delivery=guid, repo=repo_id, why=str(error))
            return web.Response(status=503, text="The delivery could not be stored.\n")
        if subject := event.issue or event.pull_request:  # checks and pushes would flood the log
            log.info("webhook stored", delivery=guid, name=name, repo=repo_id, pr=subject.number)
        self._wake()
        return web.Response(status=202)

    async def _read(self, request: web.Request) -> bytes:
        if request.content.is_eof():  # it came with the headers
            return await request.read()
        async with asyncio.timeout(READ_SECONDS):
            if (request.content_length or MAX_BYTES) <= LARGE_BYTES:
                return await request.read()
            async with self._large:
                return await request.read()
