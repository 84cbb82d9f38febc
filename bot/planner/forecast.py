"""Forecasts how a run, going or only considered, turns out in each sample."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.planner import constants
from bot.planner.belief import Posterior
from bot.planner.constraints import Changes, Constraints
from bot.planner.evidence import Evidence
from bot.planner.history import History
from bot.planner.model import Run
from bot.planner.samples import ALL, Samples, draw, probability


@dataclass(frozen=True, slots=True)
class Forecast:
    """How one run turns out."""

    changes: Changes
    minutes: float  # until it would be green
    green: Samples
    valid: bool  # it could land
    reports: Sequence[tuple[Samples, Samples]]  # for each posterior: its job passes, its job fails
    busy: float  # minutes for which it is expected to use a slot


class Forecaster:
    """Forecasts runs, and knows each waiting change's weight and risk of being broken."""

    def __init__(
        self,
        evidence: Evidence,
        posteriors: Sequence[Posterior],
        history: History,
        constraints: Constraints,
    ) -> None:
        queue = evidence.queue
        self.history, self.now, self._landed = history, queue.now, queue.landed_at
        self.measured = history.run_minutes is not None
        self.run_minutes = history.run_minutes or 1
        self.weights = _weights(constraints, queue.now, history.run_minutes)
        self.posteriors = posteriors
        self._shares = [history.share(posterior.job) for posterior in posteriors]
        jobs = dict.fromkeys([*history.jobs, *evidence.failures]) or {"": None}
        self._flaky = {job: history.flake_rate(job) for job in jobs}
        self._unfailed_jobs = [job for job in jobs if job not in evidence.failures]

        # A change may also break a job that has not failed yet.
        rates = {job: history.break_rate(job) for job in self._unfailed_jobs}
        self._untested: dict[int, Samples] = {}
        self.risks: dict[int, float] = {}
        for change, cleared in evidence.cleared.items():
            rate = sum(rates[job] for job in rates if job not in cleared)
            rate = min(rate, constants.MAX_FORECAST_RISK)
            broken = self._untested[change] = draw("untested", change, rate)
            for posterior in posteriors:
                broken |= posterior.alone.get(change, 0)
            self.risks[change] = probability(broken)
        self._flaky_elsewhere = sum(self._flaky[job] for job in self._unfailed_jobs)

    def of_new(self, changes: Changes, number: int) -> Forecast:
        """Forecast a run started now. `number` gives each run flakes of its own."""
        return self._forecast(changes, number, self.run_minutes, set(), self._flaky_elsewhere, True)

    def of_started(self, run: Run, changes: Changes, number: int) -> Forecast:
        """Forecast a run that has started, of which `changes` are still waiting."""
        minutes = self.run_minutes
        if self.measured or run.state != "running":
            minutes = self.history.minutes_left(run, self.now, self.run_minutes)
        finished = set(self._flaky) if run.state == "passed" else {job for job, _ in run.passed}
        for change in self.history.ejected.keys() & run.changes:  # it stops at that job
            stop = self.history.share(self.history.ejected[change])
            finished |= {job for job in self._flaky if self.history.share(job) >= stop}
        flaky = sum(self._flaky[job] for job in self._unfailed_jobs if job not in finished)
        result = self._forecast(changes, number, minutes, finished, flaky, run.holds)
        lost_a_change = len(changes) < len(set(run.changes).difference(self._landed))
        return replace(result, green=0) if lost_a_change else result

    def _forecast(
        self,
        changes: Changes,
        number: int,
        minutes: float,
        finished: set[str],
        flaky: float,
        valid: bool,
    ) -> Forecast:
        going, reports, busy = ALL, [], minutes
        for posterior, share in zip(self.posteriors, self._shares, strict=True):
            job = posterior.job
            if job in finished:
                reports.append((0, 0))
                continue
            fails = going & (posterior.broken(changes) | draw(job, number, self._flaky[job]))
            going ^= fails  # a run that has failed says nothing about its later jobs
            reports.append((going, fails))
            busy -= probability(fails) * (1 - share) * self.run_minutes
        fails = draw("flake", number, min(flaky, constants.MAX_FORECAST_RISK))
        if minutes:
            for change in changes:
                fails |= self._untested[change]
        return Forecast(changes, minutes, going & ~fails, valid, reports, max(0, busy))


def _weights(constraints: Constraints, now: float, run_minutes: float | None) -> dict[int, float]:
    """Weigh each change's waiting by its priority and its age."""
    levels = sorted(set(constraints.priority.values()))
    urgency = {
        level: constants.PRIORITY_WEIGHT ** (i / max(1, len(levels) - 1))
        for i, level in enumerate(levels)
    }
    weights = {}
    for change, priority in constraints.priority.items():
        age = (now - constraints.waiting[change].since) / run_minutes if run_minutes else 0
        age = min(max(age, 0), constants.MAX_AGE)
        weights[change] = urgency[priority] * (1 + constants.AGE_WEIGHT * age)
    return weights
