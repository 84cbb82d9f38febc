"""What 1,000 idle repositories of one installation cost in an hour: quota, and memory.

The server runs in a process of its own, on a clock that goes 60 times too fast.
"""

import asyncio
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from serving import answers, running, until

REPOSITORIES = 1000
QUOTA = 5000  # the least that an installation has, for REST and for GraphQL
SPEED = 60


@dataclass(frozen=True)
class Figures:
    rest: int  # requests in the hour, the free 304s included
    graphql: int
    share: float  # of the quota that is used more
    megabytes: float  # the peak since the start


def fast_clock(origin: float) -> float:
    return origin + (time.time() - origin) * SPEED


async def serve(origin: float) -> None:
    from bot.settings import load_settings
    from bot.web.server import open_server, working

    async with open_server(load_settings(), partial(fast_clock, origin)) as server, working(server):
        await asyncio.Event().wait()


async def run(folder: Path) -> Figures:
    from bot.sandbox import Sandbox, free_port

    origin = time.time()
    async with Sandbox(folder, partial(fast_clock, origin)) as github:
        for number in range(1, REPOSITORIES):
            github.add_repo(f"demo/idle-{number}").open_pr({"a.py": "1"})
        await asyncio.sleep(120 / SPEED)
        port = free_port()
        command = [sys.executable, __file__, str(origin)]
        with running(github.bot_env(port), folder / "bot.log", command) as pid:
            await until(partial(answers, port))
            github.requests.clear()
            await asyncio.sleep(3600 / SPEED)
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    graphql = sum("graphql" in request["path"] for request in github.requests)
    rest = len(github.requests) - graphql
    assert graphql, "the bot never looked at the repositories"
    return Figures(rest, graphql, max(rest, graphql) / QUOTA, int(peak) * 1024 / 1e6)


def measure() -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        return asyncio.run(run(Path(scratch)))


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(serve(float(sys.argv[1])))
    else:
        found = measure()
        print(
            f"{REPOSITORIES:,} idle repositories: {found.graphql} GraphQL and {found.rest} REST "
            f"requests an hour, {found.share:.1%} of the quota; "
            f"{found.megabytes:.0f} MB"
        )
