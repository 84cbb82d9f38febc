"""Who is likely to be broken, given every job's every result.

A job fails if the tree holds a fault in it, or by a flake. A fault is one change, or two that
clash. A pass rules out every fault within the tree that passed, even if the run went on to fail.
"""

from __future__ import annotations

import random
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from bot.planner import samples
from bot.planner.constraints import Changes
from bot.planner.evidence import Evidence, Runs
from bot.planner.history import History
from bot.planner.model import Run
from bot.planner.samples import Worlds

NEIGHBOURS = 8  # a change is thought to clash only with one queued about the same time
CLASH = 0.025  # how likely each such pair is, beside a change that is broken by itself
RELAPSE = 0.002  # likewise, a change that passed and is broken now: covers all that is not modelled
FAILURES = 64  # of one job, the most that are weighed
WARM_UP = 16  # steps of the sampler before its first world


@dataclass(frozen=True, slots=True)
class Trouble:
    """A job that has failed, and the worlds in which each waiting change is why."""

    job: str
    failures: list[Run]
    alone: dict[int, Worlds]  # it breaks the job on today's trunk
    pairs: dict[Changes, Worlds]  # they break it only together

    def broken(self, changes: Changes) -> Worlds:
        found = 0
        for change in changes:
            found |= self.alone.get(change, 0)
        for pair, guilty in self.pairs.items():
            if pair <= changes:
                found |= guilty
        return found


def troubles(evidence: Evidence, history: History) -> list[Trouble]:
    """One for each job with unexplained failures, in the order in which jobs report."""
    jobs = sorted(evidence.failures, key=lambda job: (history.share(job), job))
    return [_trouble(evidence, history, job) for job in jobs]


def _trouble(evidence: Evidence, history: History, job: str) -> Trouble:
    failures = evidence.failures[job][-FAILURES:]
    bits = [evidence.bit(run) for run in failures]
    faults = list(_faults(evidence, sum(bits), evidence.passing(job)))
    renumbered = {
        runs: sum(1 << i for i, bit in enumerate(bits) if runs & bit)
        for runs in {runs for _, runs, _ in faults}
    }
    rate, flake = _rounded(history.break_rate(job)), _rounded(history.flake_rate(job))
    causes = tuple((renumbered[runs], rate * odds) for _, runs, odds in faults)

    alone: dict[int, Worlds] = defaultdict(int)
    pairs: dict[Changes, Worlds] = {}
    for index, guilty in _sample(causes, len(failures), flake, samples.key(job)).items():
        unlanded = [c for c in faults[index][0] if c not in evidence.queue.landed_at]
        if all(change in evidence.waiting for change in unlanded):
            if len(unlanded) == 1:
                alone[unlanded[0]] |= guilty
            else:
                pairs[frozenset(unlanded)] = guilty
    accused = {change for run in failures for change in run.changes}
    for change, cleared in evidence.cleared.items():
        if job not in cleared and change not in accused:
            alone[change] = samples.draw(f"breaks {job}", change, rate)
    return Trouble(job, failures, dict(alone), pairs)


def _faults(
    evidence: Evidence, failed: Runs, passed: Runs
) -> Iterator[tuple[tuple[int, ...], Runs, float]]:
    """Each fault that no pass rules out: its changes, the failures it explains, and its odds."""
    involved = [(c, runs) for c, runs in evidence.containing.items() if runs & failed]
    for index, (change, runs) in enumerate(involved):
        if change not in evidence.queue.landed_at:
            since_pass = -1 << (runs & passed).bit_length()
            if explained := runs & failed & since_pass:
                yield (change,), explained, RELAPSE if runs & passed else 1
        for other, its_runs in involved[index + 1 : index + 1 + NEIGHBOURS]:
            both = runs & its_runs
            waits = change in evidence.waiting or other in evidence.waiting
            if waits and both & failed and not both & passed:
                yield (change, other), both & failed, CLASH


def _rounded(rate: float) -> float:
    """So that a landing seldom changes what `_sample` is asked."""
    return float(f"{rate:.1e}")


@lru_cache(maxsize=256)
def _sample(
    causes: tuple[tuple[int, float], ...], failures: int, flake: float, key: int
) -> dict[int, Worlds]:
    """The worlds in which each cause is present, drawn by Gibbs sampling.

    A few seats each hold a cause or nothing. Each seat in turn is drawn afresh: a cause is as
    likely as its odds, divided by `flake` for each failure that it saves from being a flake.
    """
    saving = [max(flake, 1e-4) ** -count for count in range(failures + 1)]
    explains = [*(explained for explained, _ in causes), 0]
    nothing = len(causes)
    seats = [nothing] * (min(failures + 1, 10) + int(2 * sum(odds for _, odds in causes)))
    ladders: dict[int, list[float]] = {}
    present: dict[int, Worlds] = defaultdict(int)
    chance = random.Random(key).random
    for world in [0] * WARM_UP + samples.shuffled(key):
        for seat in range(len(seats)):
            seats[seat] = nothing
            unexplained = (1 << failures) - 1
            for cause in seats:
                unexplained &= ~explains[cause]
            if (ladder := ladders.get(unexplained)) is None:
                weights = (odds * saving[(unexplained & its).bit_count()] for its, odds in causes)
                ladder = ladders[unexplained] = list(accumulate(weights, initial=0.0))
            seats[seat] = bisect(ladder, chance() * (ladder[-1] + seats.count(nothing))) - 1
        for cause in seats:
            present[cause] |= world
    return {cause: found for cause, found in present.items() if found and cause != nothing}
