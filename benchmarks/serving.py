"""Real server processes, for the benchmarks that need them."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp

SERVE = [str(Path(sys.executable).with_name("trunkline")), "serve"]


def spawn(env: dict[str, str], log: Path, command: list[str] = SERVE) -> subprocess.Popen:
    inherited = {name: text for name, text in os.environ.items() if "TRUNKLINE" not in name}
    with log.open("a") as output:
        return subprocess.Popen(command, env=inherited | env, cwd=log.parent, stderr=output)


@contextmanager
def running(env: dict[str, str], log: Path, command: list[str] = SERVE) -> Iterator[int]:
    """Gives the process id."""
    with spawn(env, log, command) as process:
        try:
            yield process.pid
        finally:
            process.kill()


async def until(check: Callable[[], Awaitable[object]], seconds: float = 120) -> None:
    async with asyncio.timeout(seconds):
        while not await check():
            await asyncio.sleep(0.02)


async def answers(port: int | str, path: str = "/readyz") -> bool:
    with suppress(aiohttp.ClientError):
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as reply:
            return reply.ok
    return False
