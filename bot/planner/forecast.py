"""How a run, going or only considered, would turn out in each world."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.planner.belief import Trouble
from bot.planner.constraints import Changes, Lineup
from bot.planner.evidence import Evidence
from bot.planner.history import History
from bot.planner.inquiry import Inquiry
from bot.planner.model import Run
from bot.planner.samples import ALL, Worlds, chance, draw

AGING = 0.7  # a change counts this much more for each run's length that it has waited
OLDEST = 8  # up to so many
URGENCY = 10  # and so many times more at the highest priority than at the lowest


@dataclass(frozen=True, slots=True)
class Prospect:
    changes: Changes
    minutes: float  # until it would be green
    green: Worlds
    holds: bool  # it could land
    reports: Sequence[tuple[Worlds, Worlds]]  # for each inquiry: the job passes, the job fails
    busy: float  # minutes for which it is expected to hold a slot


class Forecast:
    def __init__(
        self, evidence: Evidence, troubles: Sequence[Trouble], history: History, lineup: Lineup
    ) -> None:
        queue = evidence.queue
        self.history, self.now, self._landed = history, queue.now, queue.landed_at
        self.measured = history.run_minutes is not None
        self.run_minutes = history.run_minutes or 1
        self.weights = _weights(lineup, queue.now, history.run_minutes)
        self.inquiries = [Inquiry(trouble, self.weights) for trouble in troubles]
        self._shares = [history.share(trouble.job) for trouble in troubles]
        jobs = dict.fromkeys([*history.jobs, *evidence.failures]) or {"": None}
        self._flaky = {job: history.flake_rate(job) for job in jobs}
        self._quiet_jobs = [job for job in jobs if job not in evidence.failures]

        # A change may also break a job that has not failed yet.
        rates = {job: history.break_rate(job) for job in self._quiet_jobs}
        self._untested: dict[int, Worlds] = {}
        self.risks: dict[int, float] = {}
        for change, cleared in evidence.cleared.items():
            rate = sum(rates[job] for job in rates if job not in cleared)
            broken = self._untested[change] = draw("untested", change, min(rate, 0.9))
            for trouble in troubles:
                broken |= trouble.alone.get(change, 0)
            self.risks[change] = chance(broken)
        self._flaky_elsewhere = sum(self._flaky[job] for job in self._quiet_jobs)

    def of_new(self, changes: Changes, number: int) -> Prospect:
        """`number` tells runs apart, so that each has flakes of its own."""
        return self._prospect(changes, number, self.run_minutes, set(), self._flaky_elsewhere, True)

    def of(self, run: Run, changes: Changes, number: int) -> Prospect:
        minutes = self.run_minutes
        if self.measured or run.state != "running":
            minutes = self.history.minutes_left(run, self.now, self.run_minutes)
        settled = set(self._flaky) if run.state == "passed" else {job for job, _ in run.passed}
        for change in self.history.ejected.keys() & run.changes:  # it stops at that job
            stop = self.history.share(self.history.ejected[change])
            settled |= {job for job in self._flaky if self.history.share(job) >= stop}
        flaky = sum(self._flaky[job] for job in self._quiet_jobs if job not in settled)
        prospect = self._prospect(changes, number, minutes, settled, flaky, run.holds)
        has_lost_one = len(changes) < len(set(run.changes).difference(self._landed))
        return replace(prospect, green=0) if has_lost_one else prospect

    def _prospect(
        self,
        changes: Changes,
        number: int,
        minutes: float,
        settled: set[str],
        flaky: float,
        holds: bool,
    ) -> Prospect:
        going, reports, busy = ALL, [], minutes
        for inquiry, share in zip(self.inquiries, self._shares, strict=True):
            job = inquiry.trouble.job
            if job in settled:
                reports.append((0, 0))
                continue
            fails = going & (inquiry.trouble.broken(changes) | draw(job, number, self._flaky[job]))
            going ^= fails  # a run that has failed says nothing about its later jobs
            reports.append((going, fails))
            busy -= chance(fails) * (1 - share) * self.run_minutes
        fails = draw("flake", number, min(flaky, 0.9))
        if minutes:
            for change in changes:
                fails |= self._untested[change]
        return Prospect(changes, minutes, going & ~fails, holds, reports, max(0, busy))


def _weights(lineup: Lineup, now: float, run_minutes: float | None) -> dict[int, float]:
    levels = sorted(set(lineup.priority.values()))
    urgency = {level: URGENCY ** (i / max(1, len(levels) - 1)) for i, level in enumerate(levels)}
    weights = {}
    for change, priority in lineup.priority.items():
        age = (now - lineup.waiting[change].since) / run_minutes if run_minutes else 0
        weights[change] = urgency[priority] * (1 + AGING * min(max(age, 0), OLDEST))
    return weights
