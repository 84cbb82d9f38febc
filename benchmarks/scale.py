"""Time and memory at ten times the usual size, as multiples of the usual. Linear growth is 10.

The sandbox shares the process, so its own work is counted too.
"""

import asyncio
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from staging import stage

from tests.harness import Team
from tests.workflows.project import TESTS, workflow


def open_prs(team: Team, size: int) -> list:
    for number in range(size):
        team.repo.open_pr({f"idle/{number}": "1"})
    return queued_prs(team, 3)


def queued_prs(team: Team, size: int) -> list:
    return [team.green_pr({f"queued/{number}": "1"}) for number in range(size)]


def checks(team: Team, size: int) -> list:
    (pr,) = queued_prs(team, 1)
    for number in range(size):
        team.repo.check(pr.head, name=f"shard {number}")
    return [pr]


def files(team: Team, size: int) -> list:
    return [team.green_pr({f"folder {n % 50}/file {n}": str(n) for n in range(size)})]


def jobs(team: Team, size: int) -> list:
    """Half of them wait for another job, and all have a condition to evaluate."""
    runs = {"if": "github.event.pull_request.user.login != 'nobody'"} | TESTS
    given = {f"job-{n}": runs | {"needs": [f"job-{n - 1}"] * (n % 2)} for n in range(size)}
    team.repo.commit("main", {".github/workflows/ci.yml": workflow(**given)}, by="admin")
    team.bot.github.ci.enable(passes)
    pr = team.green_pr({"a": "1"}, onto="main")
    team.move_trunk()
    return [pr]


async def passes(job: object) -> tuple[str, str]:
    return "success", ""


SIZES = {open_prs: 5000, queued_prs: 500, checks: 2000, files: 3000, jobs: 400}


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


async def land(set_up, size: int) -> tuple[float, int]:
    async with stage() as team:
        team.bot.github.webhooks.drop()
        prs = set_up(team, size)
        team.bot.github.webhooks.resume()
        began = time.perf_counter()
        await team.bot.wait(120)
        await team.merge(*prs)
        await team.run_ci(rounds=400)
        assert {pr.state for pr in prs} == {"merged"}
        return time.perf_counter() - began, peak_memory()


def run(set_up, size: int) -> tuple[float, int]:
    return asyncio.run(land(set_up, size))


def measure(*names: str) -> dict[str, tuple[float, float]]:
    """For each dimension, the growth of the time to land and of the process's peak memory."""
    figures = {}
    for set_up, size in SIZES.items():
        if not names or set_up.__name__ in names:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                small, large = pool.map(run, [set_up] * 2, [size // 10, size])
            label = f"{size:,} {set_up.__name__.replace('_prs', ' PRs')}"
            figures[label] = large[0] / small[0], large[1] / small[1]
    return figures


if __name__ == "__main__":
    print(measure(*sys.argv[1:]))
