"""Command to reply, and last green check to landing, with 50 ms added to each API request.

The baseline is a bare script that makes the same API calls and the same git transfer, in order.
"""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import aiohttp
from serving import answers, running, until

from bot.facts import CANDIDATE_PREFIX
from bot.sandbox import Sandbox, free_port

LATENCY = 0.05
ROUNDS = 7


async def timed(github: Sandbox, act: Callable[[], object], done: Callable[[], object]):
    """How long the bot takes, and the calls that it makes meanwhile."""
    await quiet(github)
    first, began = len(github.world.traffic), time.perf_counter()
    act()
    async with asyncio.timeout(30):
        while not done():
            await asyncio.sleep(0.002)
    took = time.perf_counter() - began
    return took, [
        call for call in github.world.traffic[first:] if call["by"].startswith("trunkline")
    ]


async def quiet(github: Sandbox) -> None:
    seen = -1
    while seen != len(github.requests):
        seen = len(github.requests)
        await asyncio.sleep(0.6)


async def bare(github: Sandbox, calls: list[dict], clone: Path, *git: str) -> float:
    await quiet(github)
    headers = {"Authorization": f"Bearer {github.tokens['admin']}"}
    async with aiohttp.ClientSession(headers=headers) as session:
        began = time.perf_counter()
        for call in calls:
            await asyncio.sleep(LATENCY)  # the sandbox delays only the bot
            async with repeat(github, session, call) as reply:
                await reply.read()
        await run_git(clone, *git)
        return time.perf_counter() - began


def repeat(github: Sandbox, session: aiohttp.ClientSession, call: dict):
    if "graphql" in call:
        query = {"query": call["graphql"], "variables": call["variables"]}
        return session.post(f"{github.web_url}/api/graphql", json=query)
    return session.request(call["method"], github.api_url + call["path"], data=call["request"])


async def run_git(folder: Path, *arguments: str) -> None:
    process = await asyncio.create_subprocess_exec("git", *arguments, cwd=folder)
    assert await process.wait() == 0


async def one_round(github: Sandbox, clone: Path, name: str) -> tuple[float, float]:
    repo = github.people
    remote = github.web_url.replace("://", f"://admin:{github.tokens['admin']}@") + "/demo/app.git"
    pr = repo.open_pr({name: "1"}, onto=repo.log()[-1].sha)
    repo.check(pr.head)
    await asyncio.sleep(1)  # a command counts from the second after the push
    reply, calls = await timed(github, lambda: pr.comment("@trunkline merge"), pr.replies)
    bare_reply = await bare(github, calls, clone, "fetch", "-q", remote, pr.branch)

    (candidate,), tip = repo.branches(CANDIDATE_PREFIX).values(), repo.tip("main")
    landing, calls = await timed(
        github, lambda: repo.check(candidate), lambda: repo.tip("main") != tip
    )
    who = "-c", "user.name=Bare", "-c", "user.email=bare@example.com"
    await run_git(clone, *who, "commit", "-q", "--allow-empty", "-m", name)
    bare_landing = await bare(github, calls, clone, "push", "-q", remote, "HEAD:refs/heads/bare")
    return reply / bare_reply, landing / bare_landing


async def run(folder: Path) -> dict[str, float]:
    async with Sandbox(folder, record=True) as github:
        github.people.commit("main", {".github/trunkline.yml": "checks: {required: [test]}"})
        await run_git(folder, "clone", "-q", f"{github.web_url}/demo/app.git", "clone")
        port = free_port()
        with running(github.bot_env(port), folder / "serve.log"):
            await until(lambda: answers(port))
            github.faults.latency = LATENCY
            rounds = [
                await one_round(github, folder / "clone", f"{n}.py") for n in range(ROUNDS + 1)
            ]
    reply, landing = (statistics.median(ratios) for ratios in zip(*rounds[1:], strict=True))
    return {"command to reply": reply, "green to landing": landing}


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        return asyncio.run(run(Path(scratch)))


if __name__ == "__main__":
    print(measure())
