"""Single requests through PyGithub, off the event loop and with its unsafe defaults turned off."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
import requests
from github import Github

from bot.github.clock import CheckedClock
from bot.github.errors import Unavailable

API_VERSION = "2022-11-28"
NO_CACHE = {"Cache-Control": "no-cache"}
THREADS = 16  # GitHub allows 100 requests at once


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    text: str

    def json(self) -> Any:
        try:
            return msgspec.json.decode(self.text) if self.text else None
        except msgspec.DecodeError as error:
            raise Unavailable(f"GitHub's answer ({self.status}) is not JSON") from error

    @property
    def message(self) -> str:
        """GitHub's explanation of an error."""
        summary, errors = self._explanation()
        parts = summary, *(error.get("message") for error in errors)
        return ": ".join(str(part) for part in parts if part)

    @property
    def codes(self) -> list[object]:
        """Those of a failed validation."""
        return [error.get("code") for error in self._explanation()[1]]

    def _explanation(self) -> tuple[object, list[dict[str, Any]]]:
        try:
            body = msgspec.json.decode(self.text, type=dict[str, Any])
        except msgspec.DecodeError:
            return self.text[:200], []
        errors = body.get("errors") or []
        errors = errors if isinstance(errors, list) else [errors]
        return body.get("message"), [e if isinstance(e, dict) else {"message": e} for e in errors]

    @property
    def date(self) -> float | None:
        """The time by GitHub's clock."""
        with suppress(ValueError):
            return parsedate_to_datetime(self.headers.get("date", "")).timestamp()
        return None

    @property
    def next_page(self) -> str | None:
        links = requests.utils.parse_header_links(self.headers.get("link", ""))
        return next((link["url"] for link in links if link.get("rel") == "next"), None)


class Transport:
    def __init__(self, api_url: str, clock: CheckedClock | None = None) -> None:
        self._clock = clock
        self._api_url = api_url
        self._pool = ThreadPoolExecutor(THREADS, thread_name_prefix="github")
        self._local = threading.local()
        self._clients: list[Github] = []
        self.graphql_url = api_url.removesuffix("/v3") + "/graphql"

    async def send(
        self, verb: str, url: str, headers: Mapping[str, str], body: object = None
    ) -> Reply:
        loop, asked_at = asyncio.get_running_loop(), self._clock.machine() if self._clock else 0
        try:
            reply = await loop.run_in_executor(self._pool, self._send, verb, url, headers, body)
        except requests.RequestException as error:
            raise Unavailable(f"GitHub cannot be reached ({type(error).__name__})") from error
        if self._clock and (date := reply.date):
            is_fresh = verb != "GET" or headers == NO_CACHE
            self._clock.compare(date, asked_at, is_reliable=is_fresh and reply.status < 500)
        return reply

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for client in self._clients:
            client.close()

    def _send(self, verb: str, url: str, headers: Mapping[str, str], body: object) -> Reply:
        # A client shared between threads mixes up their requests.
        if not hasattr(self._local, "client"):
            self._local.client = Github(
                base_url=self._api_url,
                user_agent="trunkline",
                api_version=API_VERSION,
                retry=None,  # the default repeats writes after a 5xx, and sleeps through limits
                seconds_between_requests=None,
                seconds_between_writes=None,
                lazy=True,
            )
            self._clients.append(self._local.client)
        sent = {"Accept": "application/vnd.github+json", **headers}
        requester = self._local.client.requester
        return Reply(*requester.requestJson(verb, url, headers=sent, input=body))
