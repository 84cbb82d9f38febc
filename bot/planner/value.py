"""Values a set of runs by the minutes of waiting that they are expected to save.

A run makes progress in three ways: it lands changes that no earlier run lands, it proves changes
sound although it cannot land, and it narrows the search for culprits. Progress is worth the run's
lead: how much sooner it comes than it would from a run started at the next opportunity.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable

from bot.planner import constants
from bot.planner.belief import Posterior
from bot.planner.constraints import Changes
from bot.planner.forecast import Forecast, Forecaster
from bot.planner.samples import ALL, Samples, probability

_STEPS = 256
# The doubt at each probability of being broken: 0 when sure either way, and 1 at even odds.
_DOUBT_AT = [
    (4 * (n / _STEPS) * (1 - n / _STEPS)) ** constants.DOUBT_EXPONENT for n in range(_STEPS + 1)
]


class InformationGain:
    """Values what a result would tell about one job's culprits."""

    def __init__(self, posterior: Posterior, weights: dict[int, float]) -> None:
        at_fault = dict(posterior.alone)
        for pair, broken in posterior.pairs.items():
            for change in pair:
                at_fault[change] = at_fault.get(change, 0) | broken
        risk = {change: probability(broken) for change, broken in sorted(at_fault.items())}
        likely = [change for change in risk if risk[change] > constants.MIN_SUSPECT_PROBABILITY]
        likely.sort(key=lambda change: -weights[change] * risk[change])
        self.suspects = {c: at_fault[c] for c in sorted(likely[: constants.MAX_SUSPECTS])}
        # The value of another failure, for each suspect that cannot be ejected without one.
        self.second_failure = {
            change: constants.SECOND_FAILURE_VALUE * weights[change] * risk[change] ** 2
            for change in self.suspects
            if sum(change in run.changes for run in posterior.failures) < 2
        }
        self._weighted = [(weights[change], broken) for change, broken in self.suspects.items()]
        doubts = [(w, _DOUBT_AT[int(probability(broken) * _STEPS)]) for w, broken in self._weighted]
        many = max(1, sum(doubt for _, doubt in doubts))  # among many, one bit settles less
        total = sum(weight * doubt for weight, doubt in doubts)
        self._bit_value = constants.BIT_VALUE * total / math.sqrt(many)
        self._remaining = {0: 0.0}

    def remaining(self, case: Samples) -> float:
        """The uncertainty left if the truth is among these samples, times their share."""
        if (left := self._remaining.get(case)) is None:
            size, doubt = case.bit_count(), 0.0
            for weight, broken in self._weighted:
                doubt += weight * _DOUBT_AT[(case & broken).bit_count() * _STEPS // size]
            uncertainty = constants.DOUBT_VALUE * doubt + self._bit_value * math.log2(size)
            left = self._remaining[case] = uncertainty * size / constants.SAMPLES
        return left


class ExpectedValue:
    """The expected value of some runs, which are added in the order in which they would end."""

    def __init__(self, forecaster: Forecaster, batch: int, slots: int, delay: float) -> None:
        self.forecaster, self.batch = forecaster, batch
        self.delay = delay  # minutes until the next opportunity to start a run
        self.total = 0.0
        self.landings: list[tuple[Changes, Samples]] = []
        weights = forecaster.weights
        self.information = [InformationGain(each, weights) for each in forecaster.posteriors]
        per_slot = min(len(weights) / slots, batch)
        self._slot_cost = constants.SLOT_COST * per_slot / slots if forecaster.measured else 0
        # In full batches, a proven change takes the place of another, so a proof saves nothing.
        proof = constants.PROOF_VALUE if batch >= len(weights) else 0
        self._proofs = {
            change: proof * weights[change] * min(1, risk / constants.FULL_PROOF_RISK)
            for change, risk in forecaster.risks.items()
        }
        # For each change, the samples in which no run lands it, and in which none proves it either.
        self._unlanded = dict.fromkeys(weights, ALL)
        self._unproven = dict.fromkeys(weights, ALL)
        # For each failed job, the samples split into the cases that the runs will tell apart.
        self._cases = [[ALL] for _ in self.information]
        self._retried: Changes = frozenset()

    def plus(self, runs: Iterable[Forecast]) -> ExpectedValue:
        """A copy with these runs added."""
        more = copy.copy(self)
        more.landings, more._cases = list(self.landings), list(self._cases)
        more._unlanded, more._unproven = dict(self._unlanded), dict(self._unproven)
        for run in runs:
            more._add(run)
        return more

    def gain(self, run: Forecast) -> float:
        """What the run would add to `total`."""
        progress = self._landing_progress(run) + self._information_progress(run)
        lead = self.forecaster.run_minutes - run.minutes + self.delay
        lead = max(lead, self.delay / constants.LATE_RUN_DIVISOR)
        return progress * lead - self._slot_cost * run.busy

    def _landing_progress(self, run: Forecast) -> float:
        """The progress from changes that it is the first to land, or to prove sound."""
        lands, progress = self._lands(run), 0.0
        if lands:
            weights, unlanded = self.forecaster.weights, self._unlanded
            for change in run.changes:
                progress += weights[change] * (lands & unlanded[change]).bit_count()
        if proves := run.green & ~lands:
            for change in run.changes:
                progress += self._proofs[change] * (proves & self._unproven[change]).bit_count()
        return progress / constants.SAMPLES

    def _information_progress(self, run: Forecast) -> float:
        """The progress from what its results tell, beyond what the other runs will."""
        progress = 0.0
        for index, passes, fails in self._informative_reports(run):
            info, silent = self.information[index], ~(passes | fails)
            remaining = info.remaining
            for case in self._cases[index]:
                after = (
                    remaining(case & passes) + remaining(case & fails) + remaining(case & silent)
                )
                progress += remaining(case) - after
            for change in info.second_failure.keys() & run.changes - self._retried:
                caught = probability(info.suspects[change] & fails)
                progress += info.second_failure[change] * caught
        return progress

    def _add(self, run: Forecast) -> None:
        self.total += self.gain(run)
        if lands := self._lands(run):
            self.landings.append((run.changes, lands))
        for change in run.changes:
            self._unlanded[change] &= ~lands
            self._unproven[change] &= ~run.green
        for index, passes, fails in self._informative_reports(run):
            outcomes = passes, fails, ~(passes | fails)
            parts = (case & outcome for case in self._cases[index] for outcome in outcomes)
            self._cases[index] = [p for p in parts if p.bit_count() >= constants.MIN_CASE_SAMPLES]
            self._retried |= self.information[index].second_failure.keys() & run.changes

    def _informative_reports(self, run: Forecast) -> Iterable[tuple[int, Samples, Samples]]:
        """Its results for the failed jobs of which it contains a suspect."""
        for index, (passes, fails) in enumerate(run.reports):
            suspects = self.information[index].suspects
            if (passes or fails) and not run.changes.isdisjoint(suspects):
                yield index, passes, fails

    def _lands(self, run: Forecast) -> Samples:
        """The samples in which it lands: green, still valid, and with at most a batch left."""
        lands = run.green if run.valid else 0
        small_enough = ALL if len(run.changes) <= self.batch else 0
        for changes, they_land in self.landings:
            if not changes <= run.changes:
                lands &= ~they_land
            elif len(run.changes) - len(changes) <= self.batch:
                small_enough |= they_land
        return lands & small_enough
