"""Three replicas on PostgreSQL merge while they are killed and frozen, and the database crashes.

Usage: soak.py [REPOSITORIES [MERGES [SEED]]]. The verdict rests on git history and comments alone.
"""

import asyncio
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import aiohttp
from aiohttp import web
from serving import answers, spawn, until

from bot.sandbox import Sandbox, free_port

POSTGRES = Path(__file__).parents[1] / ".ci" / "postgres"
REPLICAS = 3
MAX_OPEN = 80  # PRs that wait at once
MAX_SENDING = 32  # webhooks
MAX_SECONDS = 1800
FROZEN_SECONDS = 14  # longer than a lock's lease
WORKFLOW = "on: [push, pull_request]\njobs:\n  test: {}\n"
CONFIG = "checks: {required: [test]}\nmerge: {method: %s, land: %s}\n"
LANDINGS = ("merge", "push"), ("squash", "push"), ("squash", "api")


@dataclass
class Figures:
    merges: int = 0
    seconds: float = 0
    faults: Counter[str] = field(default_factory=Counter)
    takeover: dict[str, float] = field(default_factory=dict)  # seconds, by the kind of death
    broken: list[str] = field(default_factory=list)


class Fleet:
    """The replicas, and a load balancer which loses what its chosen replica does not take."""

    def __init__(self, github: Sandbox, url: str) -> None:
        self.folder, self.port = github.folder, free_port()
        self.env = github.bot_env(self.port) | {"TRUNKLINE_DATABASE_URL": url}
        self.ports = [free_port() for _ in range(REPLICAS)]
        self.processes = [self._spawn(n) for n in range(REPLICAS)]
        self.healthy: set[int] = set()
        self.sending: set[asyncio.Task] = set()

    def _spawn(self, n: int) -> subprocess.Popen:
        own = {"TRUNKLINE_PORT": str(self.ports[n]), "TRUNKLINE_DATA_DIR": f"replica-{n}"}
        return spawn(self.env | own, self.folder / f"replica-{n}.log")

    async def admit(self, n: int) -> None:
        await until(partial(answers, self.ports[n]))
        self.healthy.add(n)

    def strike(self, n: int, kind: str) -> None:
        self.healthy.discard(n)
        self.processes[n].send_signal(signal.SIGKILL if kind == "killed" else signal.SIGSTOP)

    async def revive(self, n: int, kind: str) -> None:
        if kind == "killed":
            self.processes[n].wait()
            self.processes[n] = self._spawn(n)
        else:
            self.processes[n].send_signal(signal.SIGCONT)
        await self.admit(n)

    async def forward(self, request: web.BaseRequest) -> web.Response:
        """The sandbox sends one webhook at a time. GitHub's overlap, and so overtake each other."""
        body = await request.read()
        if len(self.sending) >= MAX_SENDING:
            await asyncio.wait(self.sending, return_when=asyncio.FIRST_COMPLETED)
        self.sending.add(task := asyncio.create_task(self._send(body, request.headers)))
        task.add_done_callback(self.sending.discard)
        return web.Response(status=202)

    async def _send(self, body: bytes, headers) -> None:
        url = f"http://127.0.0.1:{self.ports[random.choice(sorted(self.healthy))]}/webhook"
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                asyncio.timeout(10),
                aiohttp.request("POST", url, data=body, headers=headers),
            ):
                pass

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()


async def postgres(*arguments: object) -> str:
    command = [POSTGRES, *map(str, arguments)]
    return (await asyncio.to_thread(subprocess.check_output, command, text=True)).strip()


async def pass_job(_: object) -> tuple[str, str]:
    await asyncio.sleep(random.uniform(0.2, 2))
    return "success", ""


def has_outcome(pr) -> bool:
    return bool(pr.replies("Merge failed") or (pr.replies("Landed") and pr.state != "open"))


async def time_takeover(github: Sandbox, fleet: Fleet, kind: str) -> float:
    """From the death of a replica in the middle of a command, to another's answer."""
    pr = github.people.open_pr({f"{kind}.txt": ""})
    fleet.strike(1, "frozen")  # so that it is known which replica takes the command
    fleet.strike(2, "frozen")
    reading = github.faults.hold("GET /repos/demo/app/collaborators")
    pr.comment("@trunkline help")
    await asyncio.wait_for(reading.reached(), 90)
    await asyncio.gather(fleet.revive(1, "frozen"), fleet.revive(2, "frozen"))
    fleet.strike(0, kind)
    began = time.monotonic()
    reading.release()
    while not pr.replies() and time.monotonic() < began + 90:
        await asyncio.sleep(0.05)
    taken = time.monotonic() - began
    await fleet.revive(0, kind)
    return taken


async def harass(fleet: Fleet, faults: Counter[str], dice: random.Random, over: asyncio.Event):
    while not over.is_set():
        await asyncio.sleep(dice.uniform(2, 8))
        if faults.total() == 2:
            await postgres("--stop", fleet.folder / "postgres")
            await postgres(fleet.folder / "postgres")
            faults["database crashed"] += 1
            continue
        n, kind = dice.randrange(REPLICAS), dice.choice(["killed", "frozen"])
        fleet.strike(n, kind)
        faults[kind] += 1
        await asyncio.sleep(dice.uniform(2, FROZEN_SECONDS + 6) if kind == "frozen" else 0)
        await fleet.revive(n, kind)


def audit(github: Sandbox, starts: dict, prs: list) -> list[str]:
    broken, passed = [], github.ci.passed_trees
    for repo, pr in prs:
        name = f"{repo.repo.full_name}#{pr.number}"
        landed = sum(bool(re.search(rf"#{pr.number}\b", c.subject)) for c in repo.log())
        if landed != 1 or f"{pr.branch}.txt" not in repo.files():
            broken.append(f"{name} landed {landed} times: {pr.replies()}")
        elif len(pr.replies("Merge started")) != 1 or len(pr.replies()) != 1 or not has_outcome(pr):
            broken.append(f"{name} is {pr.state}, with the comments {pr.replies()}")
    for repo, start in starts.items():
        tips = {move.payload["after"] for move in github.webhooks.log if moves_trunk(move, repo)}
        setup = {commit.sha for commit in repo.log(start)}
        untested = [tip for tip in tips - setup if repo.tree(tip) not in passed]
        broken += [f"{repo.repo.full_name} moved to the untested {tip}" for tip in untested]
    return broken


def moves_trunk(delivery, repo) -> bool:
    is_trunk = delivery.event == "push" and delivery.payload["ref"] == "refs/heads/main"
    return is_trunk and delivery.payload["repository"]["id"] == repo.repo.id


async def soak(github: Sandbox, fleet: Fleet, size: int, merges: int, seed: int) -> Figures:
    figures, dice, over = Figures(), random.Random(seed), asyncio.Event()
    for kind in "killed", "frozen":
        figures.takeover[kind] = await time_takeover(github, fleet, kind)
    starts, prs = {}, []
    for n in range(size):
        repo = github.add_repo(f"org{n % 3}/repo{n}")
        files = {
            ".github/workflows/ci.yml": WORKFLOW,
            ".github/trunkline.yml": CONFIG % dice.choice(LANDINGS),
        }
        starts[repo] = repo.commit("main", files, by="admin")
    await github.drained()
    github.ci.enable(pass_job)

    began, waiting = time.monotonic(), []
    harasser = asyncio.create_task(harass(fleet, figures.faults, random.Random(seed), over))
    while (waiting or len(prs) < merges) and time.monotonic() < began + MAX_SECONDS:
        if len(prs) < merges and len(waiting) < MAX_OPEN:
            repo, name = dice.choice(list(starts)), f"change-{len(prs)}"
            pr = repo.open_pr({f"{name}.txt": name}, branch=name)
            pr.comment(f"@trunkline merge --sha {pr.head}")
            prs.append((repo, pr))
            waiting.append(pr)
        await asyncio.sleep(0.2)
        waiting = [pr for pr in waiting if not has_outcome(pr)]
    figures.merges, figures.seconds = len(prs), time.monotonic() - began
    over.set()
    await harasser

    deadline = time.monotonic() + 75  # a doubled comment takes a moment to go
    while (broken := audit(github, starts, prs)) and time.monotonic() < deadline:
        await asyncio.sleep(5)
    logs = (line for log in fleet.folder.glob("*.log") for line in log.read_text().splitlines())
    figures.broken = broken + [line for line in logs if '"exception"' in line]
    return figures


async def run(folder: Path, size: int, merges: int, seed: int) -> Figures:
    folder.chmod(0o755)  # the database may run as another user
    async with Sandbox(folder) as github, AsyncExitStack() as stack:
        url = await postgres(folder / "postgres")
        stack.push_async_callback(postgres, "--stop", folder / "postgres")
        fleet = Fleet(github, url)
        stack.callback(fleet.close)
        await asyncio.gather(*map(fleet.admit, range(REPLICAS)))
        balancer = web.ServerRunner(web.Server(fleet.forward), shutdown_timeout=1)
        await balancer.setup()
        stack.push_async_callback(balancer.cleanup)
        await web.TCPSite(balancer, "127.0.0.1", fleet.port).start()
        return await soak(github, fleet, size, merges, seed)


def measure(repositories: int = 50, merges: int = 500, seed: int = 1) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        return asyncio.run(run(Path(scratch), repositories, merges, seed))


if __name__ == "__main__":
    found = measure(*map(int, sys.argv[1:]))
    print(f"{found.merges} merges in {found.seconds:.0f} s; faults: {dict(found.faults)}")
    for death, seconds in found.takeover.items():
        print(f"A {death} replica's work moved in {seconds:.1f} s (at most 15 passes)")
    print("\n".join(found.broken) or "Nothing lost, doubled or untested")
    sys.exit(bool(found.broken) or max(found.takeover.values()) > 15)
