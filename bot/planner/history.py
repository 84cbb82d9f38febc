"""What a queue has learnt about its repository. Times are minutes."""

from __future__ import annotations

import statistics
from collections import Counter

import msgspec
from msgspec.structs import replace

from bot.planner import constants
from bot.planner.model import Eject, Land, Queue, Run

# Part of the interface: the finished runs in `Queue.runs`, besides those with a waiting change.
RECENT_RUNS = 32
DAY = 24 * 60


class Timing(msgspec.Struct, frozen=True, array_like=True):
    """When a job reports in a green run, and what that says about the length of the run."""

    samples: int = 0
    job: float = 0
    run: float = 0
    variance: float = 0  # of `job`
    covariance: float = 0  # of `job` and `run`

    def including(self, job: float, run: float) -> Timing:
        """Add one run to the moving averages."""
        samples = min(self.samples + 1, constants.MAX_TIMINGS)
        job_off, run_off, kept = job - self.job, run - self.run, 1 - 1 / samples
        return Timing(
            samples,
            self.job + job_off / samples,
            self.run + run_off / samples,
            kept * (self.variance + job_off * job_off / samples),
            kept * (self.covariance + job_off * run_off / samples),
        )

    def run_minutes(self, job: float) -> float:
        """Predict a run's length from when the job reported: a regression, damped at first."""
        slope = max(0, self.covariance) / self.variance if self.variance else 0
        guess = self.run + slope * (job - self.job) * (1 - 1 / self.samples) ** 2
        return min(max(guess, self.run / 2), self.run * 2)


class Job(msgspec.Struct, frozen=True, array_like=True):
    """What is known of one job."""

    reports: float = 0  # in runs whose changes all landed, so that each failure was a flake
    flakes: float = 0
    culprits: float = 0
    timing: Timing = Timing()
    missed: int = 0  # landings since it last reported


class History(msgspec.Struct, frozen=True):
    """The stored statistics of one queue."""

    durations: tuple[float, ...] = ()  # of the latest green runs
    jobs: dict[str, Job] = {}
    verdicts: float = 0
    arrivals: dict[int, int] = {}  # by day
    ejected: dict[int, str] = {}  # the latest culprits, and the job that each broke
    overtakers: tuple[float, ...] = ()  # `since` of each landing's youngest change; the largest few

    @property
    def run_minutes(self) -> float | None:
        """How long a green run takes, if one was ever measured."""
        return statistics.median(self.durations) if self.durations else None

    @property
    def flaky(self) -> float:
        """The measured share of runs that fail for no change's fault."""
        return min(0.5, sum(job.flakes / job.reports for job in self.jobs.values() if job.reports))

    @property
    def broken(self) -> float:
        """The measured share of changes that are ejected."""
        return min(0.5, sum(job.culprits for job in self.jobs.values()) / max(1, self.verdicts))

    @property
    def steady_jobs(self) -> frozenset[str]:
        """The jobs that have often reported, and never flaked."""
        often = (it for it in self.jobs.items() if it[1].reports >= constants.STEADY_REPORTS)
        return frozenset(name for name, job in often if not job.flakes)

    def flake_rate(self, job: str) -> float:
        """The chance that the job fails a run for no change's fault."""
        seen = self.jobs.get(job, _UNSEEN)
        weight = constants.PRIOR_FLAKY_WEIGHT * (len(self.jobs) or 1)
        assumed = constants.PRIOR_FLAKY * constants.PRIOR_FLAKY_WEIGHT
        return (seen.flakes + assumed) / (seen.reports + weight)

    def break_rate(self, job: str) -> float:
        """The chance that a new change breaks the job."""
        assumed = constants.PRIOR_BROKEN * constants.PRIOR_BROKEN_WEIGHT / (len(self.jobs) or 1)
        seen = self.jobs.get(job, _UNSEEN)
        return (seen.culprits + assumed) / (self.verdicts + constants.PRIOR_BROKEN_WEIGHT)

    def share(self, job: str) -> float:
        """How far into a run the job reports."""
        timing = self.jobs.get(job, _UNSEEN).timing
        return timing.job / timing.run if timing.samples else 1

    def minutes_left(self, run: Run, now: float, usual: float) -> float:
        """Minutes until the run ends, if it is green. An overdue run is always about to."""
        if run.state != "running":
            return 0
        length = usual
        if run.passed:
            job, at = max(run.passed, key=lambda passed: passed[1])
            if (timing := self.jobs.get(job, _UNSEEN).timing).samples:
                length = timing.run_minutes(at - run.started)
        return max(run.started + length - now, usual / 50)

    def is_overdue(self, since: float) -> bool:
        """Whether a change that has waited since then was overtaken as often as it may be."""
        return len(self.overtakers) == constants.MAX_OVERTAKES and self.overtakers[0] > since


_UNSEEN = Job()


def record(history: History, queue: Queue, step: Land | Eject) -> History:
    """Learn from a verdict, given the queue that it was reached on."""
    if isinstance(step, Eject):
        return _record_ejection(history, queue, step)
    run = next(run for run in queue.runs if run.id == step.run)
    arrived = sorted(change.since for change in queue.waiting if change.id in run.changes)
    overtakers = sorted([*history.overtakers, *arrived[-1:]])[-constants.MAX_OVERTAKES :]
    history = _count_arrivals(replace(history, overtakers=tuple(overtakers)), arrived)
    if not run.passed:  # the PR's own checks were enough
        return history
    return _count_verdicts(_record_timings(_count_flakes(history, queue, run), run), len(arrived))


def _record_ejection(history: History, queue: Queue, step: Eject) -> History:
    job = history.jobs.get(step.job, _UNSEEN)
    history = replace(
        history,
        jobs=history.jobs | {step.job: replace(job, culprits=job.culprits + 1)},
        ejected=dict(
            [*history.ejected.items(), (step.change, step.job)][-constants.MAX_EJECTIONS :]
        ),
    )
    arrived = [change.since for change in queue.waiting if change.id == step.change]
    return _count_arrivals(_count_verdicts(history, 1), arrived)


def _count_flakes(history: History, queue: Queue, landing: Run) -> History:
    """Count as flakes the failures of runs whose last changes land now, as none was broken."""
    red_trunk = {job for run in queue.runs if not run.changes for job in run.failed}
    reports: Counter[str] = Counter()
    flakes: Counter[str] = Counter()
    for run in queue.runs:
        unlanded = set(run.changes).difference(queue.landed_at)
        if unlanded and unlanded.issubset(landing.changes) and run.trunk >= queue.outside_push:
            reports.update(job for job, _ in run.passed)
            flakes.update(job for job in run.failed if job not in red_trunk)
    jobs = {name: replace(job, missed=job.missed + 1) for name, job in history.jobs.items()}
    for name, count in (reports + flakes).items():
        job = jobs.get(name, _UNSEEN)
        jobs[name] = replace(
            job, reports=job.reports + count, flakes=job.flakes + flakes[name], missed=0
        )
    return replace(history, jobs=jobs)


def _record_timings(history: History, run: Run) -> History:
    if run.ended is None or run.ended <= run.started:
        return history
    minutes, jobs = run.ended - run.started, dict(history.jobs)
    for name, at in run.passed:
        timing = jobs.get(name, _UNSEEN).timing.including(at - run.started, minutes)
        jobs[name] = replace(jobs.get(name, _UNSEEN), timing=timing)
    return replace(
        history, jobs=jobs, durations=(*history.durations, minutes)[-constants.MAX_TIMINGS :]
    )


def _count_verdicts(history: History, count: int) -> History:
    """Add verdicts, forget jobs that no longer report, and halve the counts now and then."""
    current = [
        (name, job) for name, job in history.jobs.items() if job.missed < constants.MAX_TIMINGS
    ]
    jobs = dict(sorted(current, key=lambda item: (item[1].missed, item[0]))[: constants.MAX_JOBS])
    verdicts = history.verdicts + count
    if verdicts <= constants.MAX_VERDICTS:
        return replace(history, jobs=jobs, verdicts=verdicts)
    halved = {
        name: replace(j, reports=j.reports / 2, flakes=j.flakes / 2, culprits=j.culprits / 2)
        for name, j in jobs.items()
    }
    return replace(history, jobs=halved, verdicts=verdicts / 2)


def _count_arrivals(history: History, arrived: list[float]) -> History:
    by_day = Counter(history.arrivals) + Counter(int(since // DAY) for since in arrived)
    return replace(history, arrivals=dict(sorted(by_day.items())[-constants.MAX_DAYS :]))
