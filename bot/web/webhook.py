"""POST /webhook: verify, store, and only then answer."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import unquote_to_bytes

import msgspec
import structlog
from aiohttp import web
from sqlalchemy.exc import SQLAlchemyError

from bot.facts import Clock
from bot.github import events
from bot.store.inbox import Inbox
from bot.store.tables import NO_REPOSITORY

MAX_BYTES = 25 * 1024 * 1024  # GitHub sends nothing larger
MAX_GUID_LENGTH = 200
log = structlog.get_logger()


class Webhook:
    def __init__(
        self, secret: bytes, inbox: Inbox, clock: Clock, rouse: Callable[[], None]
    ) -> None:
        self._secret = secret
        self._inbox = inbox
        self._clock = clock
        self._rouse = rouse

    async def receive(self, request: web.Request) -> web.Response:
        headers = request.headers
        if (request.content_length or 0) > MAX_BYTES:
            return web.Response(status=413, text="A delivery may be 25 MB at most.\n")
        signature = headers.get("X-Hub-Signature-256")
        body = await request.read() if signature else b""
        if not signature or not events.is_signed(self._secret, body, signature):
            return web.Response(status=401, text="The signature is missing or wrong.\n")
        name, guid = headers.get("X-GitHub-Event"), headers.get("X-GitHub-Delivery")
        if not name or not guid or len(guid) > MAX_GUID_LENGTH:
            return web.Response(
                status=400, text="X-GitHub-Event and X-GitHub-Delivery are needed.\n"
            )
        if name not in events.WANTED:
            return web.Response(status=202)
        if body.startswith(b"payload="):  # the content type "form"
            body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
        try:
            event = events.decode(body)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            log.warning("webhook not understood", delivery=guid, name=name, why=str(error))
            return web.Response(status=400, text=f"The payload cannot be read: {error}\n")

        about = None if name in events.SURVEY_EVENTS else event.repository
        repo_id = about.id if about else NO_REPOSITORY
        try:
            await self._inbox.put(guid, name, repo_id, events.encode(event), self._clock())
        except (SQLAlchemyError, OSError) as error:
            log.error("webhook not stored", delivery=guid, why=type(error).__name__)
            return web.Response(status=503, text="The delivery could not be stored.\n")
        self._rouse()
        return web.Response(status=202)
