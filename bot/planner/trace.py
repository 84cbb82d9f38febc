"""Working days to simulate: who asks to merge when, and what CI will do. Times are minutes."""

from __future__ import annotations

import random
import statistics
from collections import Counter
from typing import Annotated

import msgspec
from msgspec import Meta

from bot.planner.history import DAY, History

Minutes = Annotated[float, Meta(ge=0, le=1e9)]

MIN_RUNS = 400  # a short cycle of runs can fall into step with the planner for ever


class PullRequest(msgspec.Struct):
    number: int
    ready: Minutes
    breaks: str | None = None  # a job
    clashes_with: int | None = None  # if set, it breaks the job only together with that PR


class ScriptedRun(msgspec.Struct):
    """What happens to a run, whatever it contains."""

    minutes: Annotated[float, Meta(gt=0, le=1e6)]
    flake: str | None = None


class Trace(msgspec.Struct):
    slots: Annotated[int, Meta(ge=1, le=1000)]
    # The share of a run's length after which each job reports.
    jobs: Annotated[dict[str, Annotated[float, Meta(gt=0, le=1)]], Meta(min_length=1)]
    prs: Annotated[list[PullRequest], Meta(min_length=1)]
    runs: Annotated[list[ScriptedRun], Meta(min_length=1)]  # used in turn, round and round
    requeue_minutes: Minutes = 30  # until a wrongly ejected PR is back

    def __post_init__(self) -> None:
        numbers = Counter(pr.number for pr in self.prs)
        if twice := [number for number, count in numbers.items() if count > 1]:
            raise ValueError(f"PR {twice[0]} is listed twice")
        named = [*(pr.breaks for pr in self.prs), *(run.flake for run in self.runs)]
        if unknown := [job for job in named if job is not None and job not in self.jobs]:
            raise ValueError(f"the job {unknown[0]!r} is not in `jobs`")
        if all(run.flake for run in self.runs):
            raise ValueError("every run flakes, so nothing could land")


class Workload(msgspec.Struct, frozen=True):
    prs_per_day: int = 100
    ci_minutes: float = 30
    flaky: float = 0.05  # share of runs that fail for no PR's fault
    broken: float = 0.05  # share of PRs that fail on the trunk although their own checks passed
    jobs: int = 12

    @classmethod
    def measured(cls, history: History) -> Workload | None:
        """The workload that a queue has seen, if it has timed a run."""
        if history.run_minutes is None or not history.arrivals:
            return None
        return cls(
            prs_per_day=round(statistics.fmean(history.arrivals.values())),
            ci_minutes=history.run_minutes,
            flaky=history.flaky,
            broken=history.broken,
            jobs=max(1, len(history.jobs)),
        )

    def trace(self, slots: int, days: int, seed: int) -> Trace:
        """Make up days. The same seed gives the same PRs and runs, whatever the slots.

        Some priors in `constants.py` mirror this, and are marked there.
        """
        rng = random.Random(seed)
        names = [f"job {number}" for number in range(1, self.jobs + 1)]
        shares = {name: rng.uniform(0.1, 1) for name in names} | {names[-1]: 1.0}

        def pick_jobs(skew: int) -> list[str]:
            """Pick a job for each PR or run to fail. A few jobs cause most failures."""
            weights = [rank**-skew for rank in range(1, self.jobs + 1)]
            return rng.choices(rng.sample(names, self.jobs), weights, k=max(4 * count, MIN_RUNS))

        count = self.prs_per_day * days
        fragile, flaky = pick_jobs(skew=1), pick_jobs(skew=2)
        office_hours = (rng.normalvariate(14 * 60, 210) % DAY for _ in range(count))
        times = sorted(DAY * (i % days) + minute for i, minute in enumerate(office_hours))
        prs = [PullRequest(number, ready) for number, ready in enumerate(times, 1)]
        for index, pr in enumerate(prs):
            if rng.random() < self.broken:
                pr.breaks = fragile[index]
                other = prs[max(0, index - rng.randint(1, 8))]
                if not other.breaks and rng.random() < 0.2:  # a fifth are clashes
                    other.breaks = pr.breaks
                    other.clashes_with, pr.clashes_with = pr.number, other.number
        runs = [
            ScriptedRun(
                self.ci_minutes * rng.lognormvariate(0, 0.15),
                job if index and rng.random() < self.flaky else None,
            )
            for index, job in enumerate(flaky)
        ]
        return Trace(slots, shares, prs, runs)
