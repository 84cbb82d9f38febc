"""Authenticated REST and GraphQL calls: tokens, status codes, paging and conditional requests."""

from __future__ import annotations

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from cachetools import LRUCache, TTLCache

from bot.facts import Clock
from bot.github.breaker import route
from bot.github.budget import (
    Budget,
    Priority,
    is_rate_error,
    is_rate_limited,
    is_throttled,
    spender,
)
from bot.github.denials import is_denial, request_denial
from bot.github.documents import document, find_gaps
from bot.github.errors import Denied, Moved, NotFound, Postponed, Refused, Unavailable
from bot.github.shapes import needed
from bot.github.transport import Reply, Transport

RENEW_BEFORE = 600  # seconds; a slow git push must not outlive its token
RENEW_IF_DENIED_AFTER = 5  # seconds; a token keeps the permissions that it was made with
UPGRADE_NOTICED_AFTER = 86400
CACHED_CHARACTERS = 16_000_000


class BadCredentials(Unavailable):
    """GitHub took neither the token nor a new one."""


class Throttled(Postponed):
    """GitHub takes no more content of this kind for now, and did nothing."""


class Api(ABC):
    """Requests made under one identity."""

    def __init__(self, transport: Transport, budget: Budget) -> None:
        self.transport = transport
        self.budget = budget
        self.withheld: set[str] = set()  # spare fields that some answer has lacked
        self.enterprise_version: tuple[int, ...] = ()  # known from the first answer
        # By operation, the spare fields that this server is too old for.
        self._undefined: TTLCache[str, set[str]] = TTLCache(100, UPGRADE_NOTICED_AFTER)
        self._cached = LRUCache[str, Reply](CACHED_CHARACTERS, lambda reply: len(reply.text) + 1000)

    @abstractmethod
    async def token(self) -> str: ...

    @abstractmethod
    def forget_token(self) -> None: ...

    async def permissions(self) -> Mapping[str, str]:
        return {}

    async def has_new_permissions(self) -> bool:
        return False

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

    async def write(
        self,
        verb: str,
        path: str,
        body: Mapping[str, object] | None = None,
        priority: Priority = Priority.PROGRESS,
    ) -> Any:
        """Raises `Postponed` if it was not sent, or GitHub turned it away for its rate."""
        kind, fields = route(verb, path), body or {}
        subject = f"{path} {fields.get('head') or fields.get('head_sha')}"
        self.budget.check_throttle(kind)
        async with self.budget.breaker.guard(kind, subject, spender.get().repo_id):
            await self.budget.spend_write(priority)
            try:
                return (await self.send(verb, path, body)).json()
            except Throttled:
                raise self.budget.throttled(kind) from None

    async def query(self, name: str, /, **variables: object) -> Any:
        """The data lacks no field but those that the query marks as spare."""
        try:
            return await self._query(name, variables)
        except Denied:
            if not await self.has_new_permissions():
                raise
        return await self._query(name, variables)

    async def _query(self, name: str, variables: Mapping[str, object]) -> Any:
        async with self._reading(name, repr(variables)):
            return await self._query_available_fields(name, variables)

    @asynccontextmanager
    async def _reading(self, kind: str, subject: str) -> AsyncIterator[None]:
        """A read is never `Postponed`: its caller would take an earlier write for unsent."""
        try:
            async with self.budget.breaker.guard(kind, subject, spender.get().repo_id):
                yield
        except Postponed as delay:
            raise Unavailable(str(delay), delay.retry_at) from None

    async def _query_available_fields(self, name: str, variables: Mapping[str, object]) -> Any:
        without = frozenset(self._undefined.get(name, ()))
        while True:
            asked = document(name, without)
            body = {"query": asked.text, "operationName": name, "variables": variables}
            reply = await self.send("POST", self.transport.graphql_url, body, resource="graphql")
            answer = reply.json()
            for error in answer.get("errors") or ():
                if is_rate_error(error):
                    raise self.budget.limited("graphql", reply)
            gaps = find_gaps(asked, answer, await self.permissions())
            self.withheld |= gaps.blank | gaps.spoiling | gaps.undefined
            if not (lost := gaps.spoiling | gaps.undefined):
                return needed(answer, "data")
            without |= lost
            if gaps.undefined:
                self._undefined[name] = self._undefined.get(name, set()) | gaps.undefined

    async def send(
        self,
        verb: str,
        url: str,
        body: object = None,
        *,
        headers: Mapping[str, str] | None = None,
        resource: str = "core",
    ) -> Reply:
        self.budget.check_request(resource, is_write=verb != "GET")
        for _ in range(2):  # a 401 did nothing, so even a write may go again, with a new token
            signed = {"Authorization": f"Bearer {await self.token()}", **(headers or {})}
            reply = await self.transport.send(verb, url, signed, body)
            if reply.status != 401:
                break
            self.forget_token()
        if is_rate_limited(reply):
            raise self.budget.limited(resource, reply)
        self.budget.answered(resource, reply)
        if version := reply.headers.get("x-github-enterprise-version"):
            self.enterprise_version = tuple(map(int, re.findall(r"\d+", version)))
        if is_throttled(reply):
            raise Throttled(reply.message)
        if reply.status == 403 and is_denial(reply.message):
            names_one = "x-accepted-github-permissions" in reply.headers
            if names_one and await self.has_new_permissions():
                return await self.send(verb, url, body, headers=headers, resource=resource)
            raise request_denial(reply)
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
        async with self._reading(route("GET", url), url):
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
        self._minted_at = self._renew_at = 0.0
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
                self._minted_at = self._clock()
                self._renew_at = expires - RENEW_BEFORE
            return self._token

    def forget_token(self) -> None:
        self._renew_at = 0

    async def permissions(self) -> Mapping[str, str]:
        await self.token()
        return self._permissions

    async def has_new_permissions(self) -> bool:
        """Whether a new token has others. The webhook that tells of a grant may be lost."""
        if self._clock() < self._minted_at + RENEW_IF_DENIED_AFTER:
            return False
        before = self._permissions
        self.forget_token()
        return await self.permissions() != before
