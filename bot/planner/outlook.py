"""What a set of runs is worth, in minutes of waiting that they save.

A run makes progress in two ways: it lands changes that no earlier run lands, and it removes doubt
about suspects. Progress is worth the run's *lead*: how much sooner it comes than it would from a
run that is started at the next opportunity.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.planner.belief import Trouble
from bot.planner.evidence import Evidence
from bot.planner.history import History
from bot.planner.lineup import Changes, Lineup
from bot.planner.model import Run
from bot.planner.worlds import ALL, COUNT, Worlds, chance, draw

AGING = 0.39  # a change counts this much more for each run's length that it has waited
OLDEST = 8  # up to so many
URGENCY = 10  # and so many times more at the highest priority than at the lowest
DOUBT = 0.9  # removing all doubt about a suspect, beside landing it
SECOND_FAILURE = 0.87  # the run that an ejection still needs, beside a landing
RENT = 0.2  # holding a slot for a whole run, beside landing that slot's share of the queue

# Finer detail than this costs time, and is mostly the noise of sampling.
SUSPECTS = 24
FEWEST_WORLDS = 24

_STEPS = 256
_DOUBT_AT = [(4 * (n / _STEPS) * (1 - n / _STEPS)) ** 0.75 for n in range(_STEPS + 1)]


@dataclass(frozen=True, slots=True)
class Prospect:
    """How one run, going or only considered, turns out in each world."""

    changes: Changes
    minutes: float  # until it would be green
    green: Worlds  # none, if it could not land
    reports: Sequence[tuple[Worlds, Worlds]]  # for each inquiry: the job passes, the job fails
    busy: float  # minutes for which it is expected to hold a slot


class Inquiry:
    """The search for one job's culprits."""

    def __init__(self, trouble: Trouble, weights: dict[int, float]) -> None:
        self.trouble = trouble
        guilt = dict(trouble.alone)
        for pair, guilty in trouble.pairs.items():
            for change in pair:
                guilt[change] = guilt.get(change, 0) | guilty
        likely = [change for change in sorted(guilt) if chance(guilt[change]) > 0.02]
        likely.sort(key=lambda change: -weights[change] * chance(guilt[change]))
        self.suspects = {change: guilt[change] for change in sorted(likely[:SUSPECTS])}
        self.failed_once = {
            change: SECOND_FAILURE * weights[change] * chance(guilty) ** 2
            for change, guilty in self.suspects.items()
            if sum(change in run.changes for run in trouble.failures) < 2
        }
        self._stakes = [(weights[change], guilty) for change, guilty in self.suspects.items()]
        self._doubts = {0: 0.0}

    def doubt(self, case: Worlds) -> float:
        """The doubt that remains on learning that one of these worlds is real, times its chance."""
        if (doubt := self._doubts.get(case)) is None:
            size, doubt = case.bit_count(), 0.0
            for weight, guilty in self._stakes:
                doubt += weight * _DOUBT_AT[(case & guilty).bit_count() * _STEPS // size]
            doubt = self._doubts[case] = DOUBT * doubt * size / COUNT
        return doubt


class Forecast:
    """Turns the belief into the prospects of runs."""

    def __init__(
        self, evidence: Evidence, troubles: Sequence[Trouble], history: History, lineup: Lineup
    ) -> None:
        queue = evidence.queue
        self.history, self.now = history, queue.now
        self.measured = history.run_minutes is not None
        self.run_minutes = history.run_minutes or 1
        self.weights = _weights(lineup, queue.now, history.run_minutes)
        self.inquiries = [Inquiry(trouble, self.weights) for trouble in troubles]
        self._shares = [history.share(trouble.job) for trouble in troubles]
        jobs = dict.fromkeys([*history.jobs, *evidence.failures]) or {"": None}
        self._flaky = {job: history.flake_rate(job) for job in jobs}
        self._quiet_jobs = [job for job in jobs if job not in evidence.failures]

        # A change may also break a job that it has neither passed nor failed yet.
        rates = {job: history.break_rate(job) for job in jobs}
        accused = {
            job: {change for run in failures for change in run.changes}
            for job, failures in evidence.failures.items()
        }
        self._untested: dict[int, Worlds] = {}
        self.risks: dict[int, float] = {}
        for change, cleared in evidence.cleared.items():
            untested = (job for job in jobs if job not in cleared)
            rate = sum(rates[job] for job in untested if change not in accused.get(job, ()))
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
        return self._prospect(changes, number, minutes, settled, flaky, run.holds)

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
        return Prospect(changes, minutes, going & ~fails if holds else 0, reports, max(0, busy))


def _weights(lineup: Lineup, now: float, run_minutes: float | None) -> dict[int, float]:
    levels = sorted(set(lineup.priority.values()))
    urgency = {level: URGENCY ** (i / max(1, len(levels) - 1)) for i, level in enumerate(levels)}
    weights = {}
    for change, priority in lineup.priority.items():
        age = (now - lineup.waiting[change].since) / run_minutes if run_minutes else 0
        weights[change] = urgency[priority] * (1 + AGING * min(max(age, 0), OLDEST))
    return weights


class Outlook:
    """The worth of some runs, added in the order in which they would end."""

    def __init__(self, forecast: Forecast, batch: int, slots: int, delay: float) -> None:
        self.forecast, self.batch = forecast, batch
        self.delay = delay  # minutes until the next opportunity to start a run
        crowd = min(len(forecast.weights) / slots, batch)
        self.rent = RENT * crowd / slots if forecast.measured else 0
        self.worth = 0.0
        self.landings: list[tuple[Changes, Worlds]] = []
        self._pending = dict.fromkeys(forecast.weights, ALL)  # worlds in which no run lands it
        # For each inquiry, the worlds split into the cases that these runs will tell apart.
        self._cases = [[ALL] for _ in forecast.inquiries]
        self._retried: Changes = frozenset()

    def plus(self, prospects: Iterable[Prospect]) -> Outlook:
        more = object.__new__(Outlook)
        more.__dict__ = self.__dict__ | {
            "landings": list(self.landings),
            "_pending": dict(self._pending),
            "_cases": list(self._cases),
        }
        for prospect in prospects:
            more._add(prospect)
        return more

    def gain(self, run: Prospect) -> float:
        lands, weights, pending = self._lands(run), self.forecast.weights, self._pending
        progress = 0.0
        if lands:
            for change in run.changes:
                progress += weights[change] * (lands & pending[change]).bit_count()
            progress /= COUNT
        for inquiry, cases, (passes, fails) in self._inquiries(run):
            doubt, silent = inquiry.doubt, ~(passes | fails)
            for case in cases:
                progress += doubt(case) - doubt(case & passes) - doubt(case & fails)
                progress -= doubt(case & silent)
            for change in inquiry.failed_once.keys() & run.changes - self._retried:
                progress += inquiry.failed_once[change] * chance(inquiry.suspects[change] & fails)
        lead = max(self.forecast.run_minutes - run.minutes + self.delay, self.delay / 10)
        return progress * lead - self.rent * run.busy

    def _add(self, run: Prospect) -> None:
        self.worth += self.gain(run)
        if lands := self._lands(run):
            self.landings.append((run.changes, lands))
            for change in run.changes:
                self._pending[change] &= ~lands
        for index, (passes, fails) in enumerate(run.reports):
            inquiry = self.forecast.inquiries[index]
            if passes | fails and not run.changes.isdisjoint(inquiry.suspects):
                outcomes = passes, fails, ~(passes | fails)
                parts = (case & outcome for case in self._cases[index] for outcome in outcomes)
                self._cases[index] = [part for part in parts if part.bit_count() >= FEWEST_WORLDS]
                self._retried |= inquiry.failed_once.keys() & run.changes

    def _inquiries(
        self, run: Prospect
    ) -> Iterable[tuple[Inquiry, list[Worlds], tuple[Worlds, Worlds]]]:
        for row in zip(self.forecast.inquiries, self._cases, run.reports, strict=True):
            if any(row[2]) and not run.changes.isdisjoint(row[0].suspects):
                yield row

    def _lands(self, run: Prospect) -> Worlds:
        """It is green, no landing has made it stale, and at most a batch of it is left."""
        lands = run.green
        small_enough = ALL if len(run.changes) <= self.batch else 0
        for changes, they_land in self.landings:
            if not changes <= run.changes:
                lands &= ~they_land
            elif len(run.changes) - len(changes) <= self.batch:
                small_enough |= they_land
        return lands & small_enough
