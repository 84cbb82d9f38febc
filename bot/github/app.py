"""The GitHub App itself: who it is, where it is installed, and a client for each installation."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from bot.facts import App, Clock, Repository
from bot.github.api import Api, BadCredentials, Installation
from bot.github.budget import Budget, Ledger
from bot.github.clock import CheckedClock
from bot.github.errors import NotFound, Unavailable
from bot.github.shapes import epoch, nodes
from bot.github.transport import NO_CACHE, Transport
from bot.lifecycle.retry import Failure, Retry, after_failure
from bot.settings import Settings, SettingsError


@dataclass(frozen=True, slots=True)
class Installed:
    id: int
    created_at: float
    is_suspended: bool


@dataclass(frozen=True, slots=True)
class Activity:
    changed_at: float  # when any PR of the repository last did
    private: bool


class GitHubApp(Api):
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self.clock = CheckedClock(clock)
        super().__init__(Transport(settings.api_url, self.clock), Budget(self.clock, 0, 0))
        self._settings = settings
        self._time_check: asyncio.Task[None] | None = None
        self._time_retries: dict[int, Retry] = {}  # only that of the latest jump
        self._id, pem = settings.credentials()
        self._key = _private_key(pem)
        self._installations: dict[int, Installation] = {}
        self._identity: App | None = None
        self.ledgers: Callable[[int], Ledger] | None = None  # by installation, among replicas

    async def token(self) -> str:
        now = int(self.clock())
        claims = {"iss": str(self._id), "iat": now - 60, "exp": now + 480}
        return jwt.encode(claims, self._key, "RS256")

    def forget_token(self) -> None:
        """Each request signs a token of its own."""

    async def confirm_time(self, timeout: float | None = None) -> None:
        """Ask GitHub for the time, if that has not been done since the start or the last jump."""
        now, retry = self.clock(), self._time_retries.get(self.clock.jumps)
        if self.clock.is_confirmed or (retry and not retry.is_due(now)):
            return
        if self._time_check is None or self._time_check.done():
            self._time_check = asyncio.create_task(self._ask_time())
        await asyncio.wait([self._time_check], timeout=timeout)

    async def _ask_time(self) -> None:
        """Any answer has a date, a refusal too, so this needs no token and spends no quota."""
        jumps = self.clock.jumps
        with suppress(Unavailable):
            reply = await self.transport.send("GET", "/rate_limit", NO_CACHE)
            if reply.date is None and reply.status < 500:  # only the machine's time is to be had
                now = self.clock.machine()
                self.clock.compare(now, now, is_reliable=False)
        retry = after_failure(self._time_retries.get(jumps), Failure("no date"), self.clock())
        self._time_retries = {} if self.clock.is_confirmed else {jumps: retry}

    async def identity(self) -> App:
        if self._identity is None:
            found = await self.get("/app")
            self._identity = App(found["id"], found["slug"])
        return self._identity

    async def check_credentials(self) -> None:
        """Raises SettingsError if GitHub refuses them, and Unavailable if it cannot say."""
        try:
            await self.identity()
        except (BadCredentials, NotFound) as error:
            raise SettingsError(
                f"{self._settings.api_url} does not accept App {self._id} with this private key "
                f"({error}). Check TRUNKLINE_APP_ID, the key and this machine's clock."
            ) from error

    async def has_webhook(self) -> bool:
        try:
            return bool((await self.get("/app/hook/config")).get("url"))
        except NotFound:
            return False

    def installation(self, installation_id: int) -> Installation:
        if installation_id not in self._installations:
            per_minute, per_hour = self._settings.writes_per_minute, self._settings.writes_per_hour
            ledger = self.ledgers(installation_id) if self.ledgers else None
            budget = Budget(self.clock, per_minute or 0, per_hour or 0, ledger)
            self._installations[installation_id] = Installation(
                self, installation_id, budget, self.clock
            )
        return self._installations[installation_id]

    def forget_installation_tokens(self) -> None:
        for installation in self._installations.values():
            installation.forget_token()

    async def installations(self) -> list[Installed]:
        return [
            Installed(item["id"], epoch(item["created_at"]), bool(item.get("suspended_at")))
            for item in await self.pages("/app/installations")
        ]

    async def repositories(self, installation_id: int) -> list[Repository]:
        api = self.installation(installation_id)
        return [
            Repository(item["id"], item["node_id"], item["full_name"], item["private"])
            for item in await api.pages("/installation/repositories", "repositories")
            if not item.get("archived")
        ]

    async def activities(
        self, installation_id: int, node_ids: Collection[str]
    ) -> dict[int, Activity]:
        """For up to 100 repositories in one request."""
        api = self.installation(installation_id)
        found = await api.query("Stirrings", repositories=list(node_ids))
        return {
            node["databaseId"]: Activity(
                max((epoch(pull["updatedAt"]) for pull in nodes(node, "pullRequests")), default=0),
                node["isPrivate"],
            )
            for node in found["nodes"]
            if node
        }


def _private_key(pem: bytes) -> RSAPrivateKey:
    try:
        key = load_pem_private_key(pem, None)
    except (ValueError, TypeError) as error:
        raise SettingsError("The App's private key is not an unencrypted PEM key.") from error
    if not isinstance(key, RSAPrivateKey):
        raise SettingsError("The App's private key is not an RSA key.")
    return key
