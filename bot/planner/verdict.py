"""Decides when a run lands, and when a change is ejected."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.planner import constants
from bot.planner.belief import Posterior
from bot.planner.constraints import Constraints
from bot.planner.evidence import Evidence, passed_at
from bot.planner.model import Eject, Land, Queue, Run, Start
from bot.planner.samples import probability


def landing(queue: Queue, constraints: Constraints) -> Land | None:
    """Pick a green run to land: the one with the most urgent, then the most, changes."""
    green = {
        run.id: changes
        for run in queue.runs
        if run.state == "passed" and run.holds and (changes := constraints.unlanded(run))
        if len(changes) <= constraints.batch
        if all(constraints.waiting[change].is_ready for change in changes)
    }

    def rank(run: int) -> tuple[int, int]:
        return max(constraints.priority[change] for change in green[run]), len(green[run])

    return Land(max(green, key=rank)) if green else None


@dataclass(frozen=True, slots=True)
class Culprit:
    """A change that surely breaks a job, unless the trunk does."""

    change: int
    job: str
    failures: Sequence[Run]

    def ejection(self, evidence: Evidence, constraints: Constraints) -> Eject | None:
        """Eject it if the proof is complete. Where the trunk cannot be tested, the odds decide."""
        if evidence.queue.limits.may_test_trunk and not (
            self._failed_alone(evidence, constraints) and self._clears_trunk(evidence)
        ):
            return None
        return Eject(self.change, self.job, tuple(run.id for run in self.failures))

    def missing_runs(self, evidence: Evidence, constraints: Constraints) -> Iterator[Start]:
        """Start what completes the proof or shows a red trunk: the change alone, and the trunk."""
        is_old = self.failures[-1].trunk < evidence.queue.trunk and not self._passed_then(evidence)
        if is_old or not self._failed_alone(evidence, constraints):
            if not (alone := constraints.fit([self.change])):
                return  # its dependencies must land first
            yield Start(constraints.merge_order(alone))
        if not self._clears_trunk(evidence):
            yield Start(())

    def _failed_alone(self, evidence: Evidence, constraints: Constraints) -> bool:
        """Whether it has failed beside only its dependencies and changes that passed the job."""
        passing = evidence.passing(self.job)
        cleared = {change for change, runs in evidence.containing.items() if runs & passing}
        cleared |= constraints.with_dependencies(self.change)
        return any(cleared.issuperset(run.changes) for run in self.failures)

    def _clears_trunk(self, evidence: Evidence) -> bool:
        return self._passed_today(evidence) and self._passed_then(evidence)

    def _passed_today(self, evidence: Evidence) -> bool:
        """Whether the job has passed without the change on today's trunk, since it first failed."""
        began = min(run.ended or run.started for run in self.failures)
        others = self._passes_without(evidence, since=began)
        return any(run.holds or run.trunk == evidence.queue.trunk for run in others)

    def _passed_then(self, evidence: Evidence) -> bool:
        """Whether it has passed on what the change failed on. Anything more might be a fix."""
        failed_with = set[int]().union(*map(evidence.tree, self.failures))
        others = self._passes_without(evidence, since=self.failures[0].started)
        return any(evidence.tree(run) <= failed_with for run in others)

    def _passes_without(self, evidence: Evidence, since: float) -> Iterator[Run]:
        for run in evidence.runs:
            at = passed_at(run, self.job)
            if at is not None and at >= since and self.change not in run.changes:
                yield run


def find_culprits(posteriors: Sequence[Posterior]) -> Iterator[Culprit]:
    """Find the changes that have failed a job twice, and almost surely break it."""
    for posterior in posteriors:
        for change, broken in sorted(posterior.alone.items()):
            if probability(broken) >= constants.EJECT_PROBABILITY:
                failures = [run for run in posterior.failures if change in run.changes]
                if len(failures) > 1:
                    yield Culprit(change, posterior.job, failures)
