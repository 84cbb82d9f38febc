"""Authenticated REST and GraphQL calls: tokens, status codes, paging and conditional requests."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from cachetools import LRUCache

from bot.facts import Clock
from bot.github.budget import Budget, is_rate_limited
from bot.github.documents import documents
from bot.github.errors import Moved, NotFound, Refused, Unavailable
from bot.github.transport import Reply, Transport

RENEW_BEFORE = 600  # seconds; a slow git push must not outlive its token
CACHED_CHARACTERS = 16_000_000


class BadCredentials(Unavailable):
    """GitHub took neither the token nor a new one."""


class Api(ABC):
    """Requests made under one identity."""

    def __init__(self, transport: Transport, budget: Budget) -> None:
        self.transport = transport
        self.budget = budget
        self._cached = LRUCache[str, Reply](CACHED_CHARACTERS, lambda reply: len(reply.text) + 1000)

    @abstractmethod
    async def token(self) -> str: ...

    @abstractmethod
    def forget_token(self) -> None: ...

    async def get(self, path: str, **query: str | int) -> Any:
        return (await self._get(f"{path}?{urlencode(query)}" if query else path)).json()

    async def pages(self, path: str, key: str | None = None, **query: str | int) -> list[Any]:
        """Every item of a list. `key` names the list where the reply wraps it."""
        items: list[Any] = []
        url: str | None = f"{path}?{urlencode({**query, 'per_page': 100})}"
        while url:
            reply = await self._get(url)
            items += reply.json()[key] if key else reply.json()
            url = reply.next_page
        return items

    async def write(self, verb: str, path: str, body: object = None, *, urgent: bool = True) -> Any:
        await self.budget.spend_write(urgent=urgent)
        return (await self.send(verb, path, body)).json()

    async def query(self, name: str, /, *, missing_ok: bool = False, **variables: object) -> Any:
        """Partial data is never returned, except with `missing_ok` for nodes that are gone."""
        body = {"query": documents()[name], "operationName": name, "variables": variables}
        reply = await self.send("POST", self.transport.graphql_url, body, resource="graphql")
        answer = reply.json()
        for error in answer.get("errors", ()):
            kind, message = error.get("type"), error.get("message", "")
            if kind == "RATE_LIMITED" or "rate limit" in message.lower():
                raise self.budget.limited("graphql", reply)
            if kind != "NOT_FOUND":
                raise Unavailable(f"GitHub could not answer a query: {message}")
            if error.get("path") == ["repository"]:
                raise Moved(message)
            if not missing_ok:
                raise NotFound(404, message)
        return answer["data"]

    async def send(
        self,
        verb: str,
        url: str,
        body: object = None,
        *,
        headers: Mapping[str, str] | None = None,
        resource: str = "core",
    ) -> Reply:
        self.budget.check_read(resource)
        for _ in range(2):  # a 401 did nothing, so even a write may go again, with a new token
            signed = {"Authorization": f"Bearer {await self.token()}", **(headers or {})}
            reply = await self.transport.send(verb, url, signed, body)
            if reply.status != 401:
                break
            self.forget_token()
        if is_rate_limited(reply):
            raise self.budget.limited(resource, reply)
        self.budget.answered(resource, reply)
        if reply.status in (301, 307, 308):
            raise Moved("the repository has moved")
        if reply.status >= 500 or reply.status == 401:
            kind = BadCredentials if reply.status == 401 else Unavailable
            raise kind(f"GitHub answered {reply.status}: {reply.message}")
        if reply.status >= 400:
            raise (NotFound if reply.status == 404 else Refused)(reply.status, reply.message)
        return reply

    async def _get(self, url: str) -> Reply:
        known = self._cached.get(url)
        headers = {"If-None-Match": known.headers["etag"]} if known else None
        reply = await self.send("GET", url, headers=headers)
        if known and reply.status == 304:
            return Reply(200, {**known.headers, **reply.headers}, known.text)
        if "etag" in reply.headers and len(reply.text) < CACHED_CHARACTERS // 8:
            self._cached[url] = reply
        return reply


class Installation(Api):
    """Requests on behalf of one account that installed the App."""

    def __init__(self, app: Api, installation_id: int, budget: Budget, clock: Clock) -> None:
        super().__init__(app.transport, budget)
        self._app = app
        self._id = installation_id
        self._clock = clock
        self._minting = asyncio.Lock()
        self._token = ""
        self._renew_at = 0.0
        self._permissions: Mapping[str, str] = {}

    async def token(self) -> str:
        async with self._minting:
            if self._clock() >= self._renew_at:
                try:
                    path = f"/app/installations/{self._id}/access_tokens"
                    grant = (await self._app.send("POST", path)).json()
                except Refused as refusal:  # callers must not take this for their own 403 or 404
                    raise Moved(f"the installation gives no token ({refusal})") from refusal
                self._token, self._permissions = grant["token"], grant.get("permissions", {})
                expires = datetime.fromisoformat(grant["expires_at"]).timestamp()
                self._renew_at = expires - RENEW_BEFORE
            return self._token

    def forget_token(self) -> None:
        self._renew_at = 0

    async def permissions(self) -> Mapping[str, str]:
        await self.token()
        return self._permissions
