"""Signed webhooks stored and answered per second, as a share of bare aiohttp's rate.

The events report 200 checks on the head of a PR that waits to merge. The bot's clock stops only
when it has worked off every one of them.
"""

import asyncio
import hmac
import itertools
import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvloop
from aiohttp import web
from serving import answers, running, until

from bot.sandbox import Sandbox, free_port

EVENT_BYTES = 11_000
CONNECTIONS = 32
CHECKS = 200
EVENTS = 5000  # in each round
ROUNDS = 3


@dataclass(frozen=True)
class Figures:
    bare: float  # events a second
    answered: float
    drained: float
    share: float  # drained over bare, the median of the rounds


def serve_bare() -> None:
    secret = os.environ["SECRET"].encode()

    async def receive(request: web.Request) -> web.Response:
        expected = "sha256=" + hmac.digest(secret, await request.read(), "sha256").hex()
        is_signed = hmac.compare_digest(expected, request.headers.get("X-Hub-Signature-256", ""))
        return web.Response(status=202 if is_signed else 401)

    async def health(_: web.Request) -> web.Response:
        return web.Response()

    app = web.Application()
    app.add_routes([web.post("/webhook", receive), web.get("/readyz", health)])
    address = {"host": "127.0.0.1", "port": int(os.environ["PORT"])}
    web.run_app(app, **address, access_log=None, print=None, loop=uvloop.new_event_loop())


class Sender(asyncio.Protocol):
    """Costs far less than a server does, so that it holds back neither."""

    def __init__(self, requests: Iterator[bytes]) -> None:
        self.requests, self.reply = requests, b""
        self.done = asyncio.get_running_loop().create_future()

    def connection_made(self, transport) -> None:
        self.transport = transport
        self.send()

    def data_received(self, data: bytes) -> None:
        self.reply += data
        if b"\r\n\r\n" not in self.reply:
            return
        if self.reply.startswith(b"HTTP/1.1 202"):
            self.send()
        else:
            self.done.set_exception(RuntimeError(self.reply))

    def send(self) -> None:
        self.reply = b""
        if request := next(self.requests, None):
            self.transport.write(request)
        else:
            self.transport.close()
            self.done.set_result(None)


def signed_events(sample: dict, secret: str) -> list[bytes]:
    """Each is a request from its last headers on."""
    tails = []
    for number in range(CHECKS):
        run = sample["check_run"] | {"id": 10**9 + number, "name": f"job {number}"}
        event = sample | {"check_run": run, "padding": ""}
        event["padding"] = "x" * (EVENT_BYTES - len(json.dumps(event)))
        body = json.dumps(event).encode()
        digest = hmac.digest(secret.encode(), body, "sha256").hex()
        headers = f"X-Hub-Signature-256: sha256={digest}\r\nContent-Length: {len(body)}\r\n\r\n"
        tails.append(headers.encode() + body)
    return tails


async def flood(port: int, tails: list[bytes]) -> float:
    """Gives the time at which it began."""
    head = (
        "POST /webhook HTTP/1.1\r\nHost: bot\r\nContent-Type: application/json\r\n"
        "X-GitHub-Event: check_run\r\nX-GitHub-Delivery: {}\r\n"
    )
    heads = [head.format(uuid.uuid4()).encode() for _ in range(EVENTS)]
    requests = map(bytes.__add__, heads, itertools.cycle(tails))
    connect, began = asyncio.get_running_loop().create_connection, time.perf_counter()
    links = [await connect(lambda: Sender(requests), "127.0.0.1", port) for _ in range(CONNECTIONS)]
    async with asyncio.timeout(300):
        await asyncio.gather(*(sender.done for _, sender in links))
    return began


async def compare(github: Sandbox, port: int, bare_port: int, db: sqlite3.Connection) -> Figures:
    async def is_queued() -> bool:
        return bool(pr.replies("Merge started"))

    async def is_drained() -> bool:
        left = "SELECT 1 FROM deliveries WHERE state IN ('new', 'absorbed') LIMIT 1"
        return not db.execute(left).fetchall()

    pr = github.people.open_pr({"a.py": "1"})
    github.people.check(pr.head, None)
    sample = next(each.payload for each in github.webhooks.log if each.event == "check_run")
    pr.comment(f"@trunkline merge --sha {pr.head}")
    await until(is_queued, 30)
    tails, rounds = signed_events(sample, github.webhooks.secret), []
    for _ in range(ROUNDS):
        began = await flood(bare_port, tails)
        bare = EVENTS / (time.perf_counter() - began)
        began = await flood(port, tails)
        answered = EVENTS / (time.perf_counter() - began)
        await until(is_drained)
        drained = EVENTS / (time.perf_counter() - began)
        rounds.append((bare, answered, drained, drained / bare))
    done = "SELECT count(*) FROM deliveries WHERE event = 'check_run' AND state = 'done'"
    assert db.execute(done).fetchone()[0] >= ROUNDS * EVENTS, "some deliveries were not kept"
    return Figures(*map(statistics.median, zip(*rounds, strict=True)))


async def run(folder: Path) -> Figures:
    async with Sandbox(folder) as github:
        port, bare_port = free_port(), free_port()
        bare_env = {"SECRET": github.webhooks.secret, "PORT": str(bare_port)}
        with (
            running(github.bot_env(port), folder / "bot.log"),
            running(bare_env, folder / "bare.log", [sys.executable, __file__, "bare"]),
        ):
            await until(partial(answers, port))
            await until(partial(answers, bare_port))
            with closing(sqlite3.connect(folder / "bot" / "trunkline.sqlite")) as db:
                return await compare(github, port, bare_port, db)


def measure() -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        return uvloop.run(run(Path(scratch)))


if __name__ == "__main__":
    if sys.argv[1:] == ["bare"]:
        serve_bare()
    else:
        found = measure()
        print(
            f"{found.answered:,.0f} answered and {found.drained:,.0f} worked off a second: "
            f"{found.share:.0%} of bare aiohttp's {found.bare:,.0f}"
        )
