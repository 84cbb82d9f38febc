"""Estimates which changes are broken, given every job's every result.

A job fails if the tree contains a fault, or by a flake. A fault is one change, or two that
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

from bot.planner import constants, samples
from bot.planner.constraints import Changes
from bot.planner.evidence import Evidence, Runs
from bot.planner.history import History
from bot.planner.model import Run
from bot.planner.samples import Samples


@dataclass(frozen=True, slots=True)
class Posterior:
    """For one job that has failed, the samples in which each waiting change or pair breaks it."""

    job: str
    failures: list[Run]
    alone: dict[int, Samples]  # it breaks the job on today's trunk
    pairs: dict[Changes, Samples]  # they break it only together

    def broken(self, changes: Changes) -> Samples:
        """The samples in which a run of these changes fails the job, flakes aside."""
        found = 0
        for change in changes:
            found |= self.alone.get(change, 0)
        for pair, present in self.pairs.items():
            if pair <= changes:
                found |= present
        return found


def posteriors(evidence: Evidence, history: History) -> list[Posterior]:
    """Sample a posterior for each job with unexplained failures, in the order of reporting."""
    jobs = sorted(evidence.failures, key=lambda job: (history.share(job), job))
    return [_posterior(evidence, history, job) for job in jobs]


def _posterior(evidence: Evidence, history: History, job: str) -> Posterior:
    failures = evidence.failures[job][-constants.MAX_FAILURES :]
    bits = [evidence.bit(run) for run in failures]
    faults = list(_faults(evidence, sum(bits), evidence.passing(job)))
    renumbered = {
        runs: sum(1 << i for i, bit in enumerate(bits) if runs & bit)
        for runs in {runs for _, runs, _ in faults}
    }
    rate, flake = _rounded(history.break_rate(job)), _rounded(history.flake_rate(job))
    causes = tuple((renumbered[runs], rate * odds) for _, runs, odds in faults)

    alone: dict[int, Samples] = defaultdict(int)
    pairs: dict[Changes, Samples] = {}
    for index, present in _sample(causes, len(failures), flake, samples.key(job)).items():
        unlanded = [c for c in faults[index][0] if c not in evidence.queue.landed_at]
        if all(change in evidence.waiting for change in unlanded):
            if len(unlanded) == 1:
                alone[unlanded[0]] |= present
            else:
                pairs[frozenset(unlanded)] = present
    in_failures = {change for run in failures for change in run.changes}
    for change, cleared in evidence.cleared.items():
        if job not in cleared and change not in in_failures:
            alone[change] = samples.draw(f"breaks {job}", change, rate)
    return Posterior(job, failures, dict(alone), pairs)


def _faults(
    evidence: Evidence, failed: Runs, passed: Runs
) -> Iterator[tuple[tuple[int, ...], Runs, float]]:
    """List the faults that no pass rules out: changes, failures explained, and relative odds."""
    involved = [(c, runs) for c, runs in evidence.containing.items() if runs & failed]
    for index, (change, runs) in enumerate(involved):
        if change not in evidence.queue.landed_at:
            since_pass = -1 << (runs & passed).bit_length()
            if explained := runs & failed & since_pass:
                yield (change,), explained, constants.RELAPSE_ODDS if runs & passed else 1
        for other, its_runs in involved[index + 1 : index + 1 + constants.CLASH_WINDOW]:
            both = runs & its_runs
            waits = change in evidence.waiting or other in evidence.waiting
            if waits and both & failed and not both & passed:
                yield (change, other), both & failed, constants.CLASH_ODDS


def _rounded(rate: float) -> float:
    """Round to two digits, so that a landing seldom misses the cache of `_sample`."""
    return float(f"{rate:.1e}")


@lru_cache(maxsize=256)
def _sample(
    causes: tuple[tuple[int, float], ...], failures: int, flake: float, key: int
) -> dict[int, Samples]:
    """Find by Gibbs sampling the samples in which each cause is present.

    A cause is the failures that it explains, as bits, and its prior odds. The state is a few
    variables, each a cause or nothing. Each in turn is drawn afresh: a cause is as likely as its
    odds, divided by `flake` for each failure that it alone explains.
    """
    likelihood = [max(flake, constants.MIN_FLAKE_RATE) ** -count for count in range(failures + 1)]
    explains = [*(explained for explained, _ in causes), 0]
    nothing = len(causes)
    spare = int(2 * sum(odds for _, odds in causes))
    state = [nothing] * (min(failures + 1, constants.MAX_FAULTS) + spare)
    cache: dict[int, list[float]] = {}
    present: dict[int, Samples] = defaultdict(int)
    uniform = random.Random(key).random
    for sample in [0] * constants.BURN_IN + samples.shuffled(key):
        for i in range(len(state)):
            state[i] = nothing
            unexplained = (1 << failures) - 1
            for cause in state:
                unexplained &= ~explains[cause]
            if (cumulative := cache.get(unexplained)) is None:
                weights = (
                    odds * likelihood[(unexplained & its).bit_count()] for its, odds in causes
                )
                cumulative = cache[unexplained] = list(accumulate(weights, initial=0.0))
            state[i] = bisect(cumulative, uniform() * (cumulative[-1] + state.count(nothing))) - 1
        for cause in state:
            present[cause] |= sample
    return {cause: found for cause, found in present.items() if found and cause != nothing}
