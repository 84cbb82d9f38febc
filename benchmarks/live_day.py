"""One busy day through the real server and the sandbox, beside the simulator's run of that day."""

import asyncio
import heapq
import itertools
import statistics
import sys
from functools import partial

from staging import stage

from bot.planner.simulator import Simulator
from bot.planner.trace import Trace, Workload
from tests.harness import Team, failures

DAY = Workload(prs_per_day=100, ci_minutes=30, flaky=0.1, broken=0.08, jobs=4)
SLOTS = 4


class Day:
    """People and CI that follow a trace, on the clock that the bot shares. Times are minutes."""

    def __init__(self, team: Team, trace: Trace) -> None:
        self.team, self.repo, self.trace = team, team.repo, trace
        self.start = team.clock.now + 60
        self.events: list = []
        self.order = itertools.count()
        self.pulls: dict = {}
        self.told: dict[int, int] = {}
        self.waits: dict[int, float] = {}
        self.started: set[str] = set()
        for pr in trace.prs:
            self.pulls[pr.number] = pull = self.repo.open_pr(
                {f"pr/{pr.number}": "1"}, onto=self.repo.log()[-1].sha
            )
            for job in trace.jobs:
                self.repo.check(pull.head, name=job)
            self.at(pr.ready, partial(pull.comment, "@trunkline merge"))

    @property
    def now(self) -> float:
        return (self.team.clock.now - self.start) / 60

    def at(self, minute: float, happen) -> None:
        heapq.heappush(self.events, (minute, next(self.order), happen))

    async def play(self) -> list[float]:
        await self.team.bot.settle()
        while len(self.waits) < len(self.pulls):
            minute, _, happen = heapq.heappop(self.events)
            self.team.clock.now = self.start + 60 * minute
            happen()
            await self.team.bot.settle()
            self.start_ci()
            self.note_verdicts()
            await self.team.bot.settle()
        return list(self.waits.values())

    def broken_jobs(self, commit: str, only: int | None = None) -> set[str]:
        held = {int(path[3:]) for path in self.repo.files(commit) if path.startswith("pr/")}
        suspects = (pr for pr in self.trace.prs if pr.number in ({only} if only else held))
        return {pr.breaks for pr in suspects if pr.breaks and pr.clashes_with in (None, *held)}

    def start_ci(self) -> None:
        for commit in self.team.candidates():
            if commit not in self.started:
                luck = self.trace.runs[len(self.started) % len(self.trace.runs)]
                self.started.add(commit)
                failing = {luck.flake, *self.broken_jobs(commit)}
                for job, share in self.trace.jobs.items():
                    run = self.repo.check(commit, None, job)["id"]
                    result = {"conclusion": "failure" if job in failing else "success"}
                    self.at(
                        self.now + luck.minutes * share, partial(self.report, commit, run, result)
                    )

    def report(self, commit: str, run: int, result: dict) -> None:
        if commit in self.team.candidates():
            self.repo.api("ci", "PATCH", f"check-runs/{run}", result)

    def note_verdicts(self) -> None:
        for pr in self.trace.prs:
            pull = self.pulls[pr.number]
            ejected = len(failures(pull)) > self.told.get(pr.number, 0)
            self.told[pr.number] = len(failures(pull))
            if pull.state == "merged" or (ejected and self.broken_jobs("main", only=pr.number)):
                self.waits.setdefault(pr.number, self.now - pr.ready)
            elif ejected:
                self.at(
                    self.now + self.trace.requeue_minutes, partial(pull.comment, "@trunkline merge")
                )


async def live(trace: Trace) -> list[float]:
    async with stage(f"checks: {{required: ['job *']}}\nqueue: {{slots: {SLOTS}}}") as team:
        return await Day(team, trace).play()


def measure(seed: int = 1) -> dict[str, float]:
    """Waits in minutes."""
    trace = DAY.trace(SLOTS, days=1, seed=seed)
    days = {
        "live": asyncio.run(live(trace)),
        "simulated": Simulator(trace, may_test_trunk=True).play().waits,
    }
    figures = {f"{name} mean": statistics.fmean(waits) for name, waits in days.items()}
    return figures | {
        f"{name} p95": statistics.quantiles(waits, n=20)[-1] for name, waits in days.items()
    }


if __name__ == "__main__":
    print(measure(*map(int, sys.argv[1:])))
