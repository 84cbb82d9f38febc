"""Signs the App's webhooks and delivers them one by one, in order, without retries."""

import asyncio
import hmac
import itertools
import secrets
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import aiohttp
import msgspec

from bot.sandbox.model import Json


@dataclass(eq=False)
class Delivery:
    id: int
    guid: str
    event: str
    payload: Json
    time: float
    redelivery: bool = False
    status: int | None = None  # 0 if nobody answered

    @property
    def name(self) -> str:
        """Such as `push` or `pull_request.synchronize`."""
        return ".".join(filter(None, [self.event, self.payload.get("action")]))

    def among(self, names: set[str]) -> bool:
        return not names.isdisjoint({"*", self.event, self.name})


class Webhooks:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.url: str | None = None
        self.secret = secrets.token_hex(20)
        self.log: list[Delivery] = []
        self.held: list[Delivery] = []
        self.pending = 0
        self._clock = clock
        self._ids = itertools.count(2**40)
        self._dropping: set[str] = set()
        self._holding: set[str] = set()
        self._repeating: set[str] = set()
        self._queue: asyncio.Queue[Delivery] = asyncio.Queue()

    def drop(self, *events: str) -> None:
        self._dropping.update(events or ["*"])

    def hold(self, *events: str) -> None:
        self._holding.update(events or ["*"])

    def repeat(self, *events: str) -> None:
        self._repeating.update(events or ["*"])

    def resume(self, reverse: bool = False) -> None:
        """Deliver normally again, starting with `held`, which a test may first reorder."""
        for names in self._dropping, self._holding, self._repeating:
            names.clear()
        while self.held:
            self._enqueue(self.held.pop(-1 if reverse else 0))

    def send(self, event: str, payload: Json) -> None:
        delivery = Delivery(next(self._ids), str(uuid.uuid4()), event, payload, self._clock())
        self._route(delivery)
        if delivery.among(self._repeating):
            self.redeliver(delivery)

    def redeliver(self, old: Delivery) -> None:
        new = replace(old, id=next(self._ids), time=self._clock(), redelivery=True, status=None)
        self._route(new)

    def _route(self, delivery: Delivery) -> None:
        self.log.append(delivery)
        if delivery.among(self._dropping) or not self.url:
            delivery.status = 0
        elif delivery.among(self._holding):
            self.held.append(delivery)
        else:
            self._enqueue(delivery)

    def _enqueue(self, delivery: Delivery) -> None:
        self.pending += 1
        self._queue.put_nowait(delivery)

    async def drained(self) -> None:
        await self._queue.join()

    async def run(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as session:
            while True:
                delivery = await self._queue.get()
                delivery.status = await self._post(session, delivery)
                self.pending -= 1
                self._queue.task_done()

    async def _post(self, session: aiohttp.ClientSession, delivery: Delivery) -> int:
        body = msgspec.json.encode(delivery.payload)
        digest = hmac.digest(self.secret.encode(), body, "sha256").hex()
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/sandbox",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-Hub-Signature-256": f"sha256={digest}",
        }
        with suppress(aiohttp.ClientError, TimeoutError):
            post = session.post(self.url or "", data=body, headers=headers, allow_redirects=False)
            async with post as reply:
                await reply.read()
                return reply.status
        return 0
