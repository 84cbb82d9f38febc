"""Plays a trace against the planner, showing it only what the live bot would see."""

from __future__ import annotations

import heapq
import itertools
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bot.planner.history import RECENT_RUNS, History, record
from bot.planner.model import Cancel, Change, Eject, Land, Limits, Queue, Run, RunState, Start
from bot.planner.plan import plan
from bot.planner.trace import Trace


@dataclass
class Outcome:
    log: list[dict[str, Any]] = field(default_factory=list)  # each decision
    waits: list[float] = field(default_factory=list)  # from each PR's command to its right verdict
    ci_minutes: float = 0
    wrong_ejections: int = 0


@dataclass(frozen=True, slots=True)
class Score:
    slots: int
    batch: int | None
    mean: float
    p95: float
    longest: float
    ci_minutes_per_pr: float
    wrong_ejections: int


class Simulator:
    def __init__(
        self, trace: Trace, batch: int | None = None, may_test_trunk: bool = False
    ) -> None:
        self.trace = trace
        self.limits = Limits(trace.slots, batch, may_test_trunk)
        self.history = History()
        self.outcome = Outcome()
        self.now = 0.0
        self._prs = {pr.number: pr for pr in trace.prs}
        self._numbers: list[int] = []  # of the PR behind each change id
        self._waiting: dict[int, Change] = {}
        self._runs: dict[int, Run] = {}  # those that the planner is shown
        self._started = self._trunk = 0
        self._landed_at: dict[int, int] = {}
        self._merged: set[int] = set()
        # Each event says whether it could change the plan.
        self._events: list[tuple[float, int, Callable[[], bool]]] = []
        self._tiebreak = itertools.count()
        for pr in trace.prs:
            self._schedule(pr.ready, partial(self._arrive, pr.number))

    def play(self, progress: Callable[[int], object] = lambda verdicts: None) -> Outcome:
        """Play until each PR has its verdict. `progress` is told how many more have one."""
        while len(self.outcome.waits) < len(self._prs):
            self.now, replan = self._events[0][0], False
            while self._events and self._events[0][0] <= self.now:
                replan |= heapq.heappop(self._events)[2]()
            if replan:
                before = len(self.outcome.waits)
                self._decide()
                progress(len(self.outcome.waits) - before)
        return self.outcome

    def score(self) -> Score:
        waits = sorted(self.outcome.waits)
        return Score(
            self.limits.slots,
            self.limits.batch,
            mean=statistics.fmean(waits),
            p95=waits[math.ceil(0.95 * len(waits)) - 1],
            longest=waits[-1],
            ci_minutes_per_pr=self.outcome.ci_minutes / len(waits),
            wrong_ejections=self.outcome.wrong_ejections,
        )

    def _decide(self) -> None:
        while True:
            waiting, runs = tuple(self._waiting.values()), tuple(self._runs.values())
            queue = Queue(self.now, self.limits, waiting, runs, self._trunk, dict(self._landed_at))
            decided = plan(queue, self.history)
            if not decided.steps:
                if decided.wake_at is not None:
                    self._schedule(decided.wake_at, lambda: True)
                return
            for step in decided.steps:
                match step:
                    case Start(changes):
                        self._start(changes)
                    case Cancel(run):
                        self._log("cancel", run=run)
                        self._stop(run, "cancelled")
                    case Land(run):
                        self._land(self._runs[run])
                    case Eject(change):
                        self._eject(change)
                if isinstance(step, Land | Eject):
                    self.history = record(self.history, queue, step)

    def _arrive(self, number: int) -> bool:
        change = Change(len(self._numbers), self.now)
        self._numbers.append(number)
        self._waiting[change.id] = change
        return True

    def _start(self, changes: tuple[int, ...]) -> None:
        numbers = [self._numbers[change] for change in changes]
        self._log("start", prs=numbers)
        run = self._runs[self._started] = Run(self._started, changes, self.now, self._trunk, True)
        self._started += 1
        scripted = self.trace.runs[run.id % len(self.trace.runs)]
        failing = {scripted.flake, *(self._breaks(number, numbers) for number in numbers)}
        # Of jobs that report together, the passes are seen before the failure.
        for job, share in sorted(self.trace.jobs.items(), key=lambda j: (j[1], j[0] in failing, j)):
            at = self.now + scripted.minutes * share
            if job in failing:
                self._schedule(at, partial(self._stop, run.id, "failed", job))
                break
            self._schedule(at, partial(self._report, run.id, job))
        else:
            self._schedule(self.now + scripted.minutes, partial(self._stop, run.id, "passed"))
        self._drop_old_runs()

    def _breaks(self, number: int, beside: list[int]) -> str | None:
        pr = self._prs[number]
        shows = pr.clashes_with in (None, *beside) or pr.clashes_with in self._merged
        return pr.breaks if shows else None

    def _report(self, run_id: int, job: str) -> bool:
        run = self._runs.get(run_id)
        if run is None or run.state != "running":
            return False
        self._runs[run_id] = replace(run, passed=(*run.passed, (job, self.now)))
        return any(
            job in other.failed and self._is_relevant(other) for other in self._runs.values()
        )

    def _stop(self, run_id: int, state: RunState, *failed: str) -> bool:
        run = self._runs.get(run_id)
        if run is None or run.state != "running":
            return False
        self._runs[run_id] = replace(run, state=state, ended=self.now, failed=failed)
        self.outcome.ci_minutes += self.now - run.started
        return True

    def _land(self, run: Run) -> None:
        self._log("land", run=run.id)
        self._trunk += 1
        landing = [change for change in run.changes if change in self._waiting]
        for change in landing:
            self._landed_at[change] = self._trunk
            self._merged.add(self._numbers[change])
            self._record_wait(change)
        self._invalidate(lambda other: not set(other.changes).issuperset(landing))

    def _eject(self, change: int) -> None:
        number = self._numbers[change]
        self._log("eject", pr=number)
        if self._breaks(number, []):
            self._record_wait(change)
        else:
            del self._waiting[change]
            self.outcome.wrong_ejections += 1
            self._schedule(self.now + self.trace.requeue_minutes, partial(self._arrive, number))
        self._invalidate(lambda other: change in other.changes)

    def _record_wait(self, change: int) -> None:
        del self._waiting[change]
        self.outcome.waits.append(self.now - self._prs[self._numbers[change]].ready)

    def _invalidate(self, is_stale: Callable[[Run], bool]) -> None:
        for run in list(self._runs.values()):
            if run.holds and is_stale(run):
                self._runs[run.id] = replace(run, holds=False)

    def _is_relevant(self, run: Run) -> bool:
        return run.state == "running" or not self._waiting.keys().isdisjoint(run.changes)

    def _drop_old_runs(self) -> None:
        for run in list(self._runs.values())[:-RECENT_RUNS]:
            if not self._is_relevant(run):
                del self._runs[run.id]
        shown = {change for run in self._runs.values() for change in run.changes}
        self._landed_at = {c: trunk for c, trunk in self._landed_at.items() if c in shown}

    def _log(self, action: str, **details: object) -> None:
        self.outcome.log.append({"at": self.now, "do": action, **details})

    def _schedule(self, time: float, event: Callable[[], bool]) -> None:
        heapq.heappush(self._events, (time, next(self._tiebreak), event))
