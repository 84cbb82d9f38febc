"""Limits anonymous readers to what GitHub itself shows a caller who is not signed in."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from bot.github.errors import Unavailable
from bot.github.inspection import is_open_to_anyone
from bot.settings import Settings
from bot.step.context import Services
from bot.store import reports
from bot.store.reports import Scope

PUBLIC, NOTHING = Scope(private=False), Scope(private=False, public=False)
GITHUB_COM = "https://api.github.com"
SANDBOX_HOST = "127.0.0.1"
TRUSTED_SECONDS = 60
TIMEOUT = 5


def allows_anonymous(settings: Settings) -> bool:
    """Whether to allow anonymous readers. By default not, as a firewall may guard GitHub."""
    return settings.dashboard_public or urlsplit(settings.web_url).hostname == SANDBOX_HOST


class AnonymousAccess:
    """Finds what anonymous readers may see. Private mode hides even public repositories."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._scope, self._until = NOTHING, -float("inf")

    async def scope(self) -> Scope:
        services = self._services
        if services.settings.api_url == GITHUB_COM:
            return PUBLIC
        if not allows_anonymous(services.settings):
            return NOTHING
        if services.clock() >= self._until:
            async with services.database.session() as db:
                names = await reports.names(db, PUBLIC)
            self._scope = NOTHING
            if names:
                self._until = services.clock() + TRUSTED_SECONDS
                await self._ask_about(names[min(names)])  # the mode is the whole site's
        return self._scope

    async def _ask_about(self, repository: str) -> None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(TIMEOUT):
                if await is_open_to_anyone(self._services.github.transport, repository):
                    self._scope = PUBLIC
