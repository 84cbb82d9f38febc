"""What the runs have shown about the waiting changes, job by job."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from functools import cached_property

from bot.planner.history import History
from bot.planner.model import Queue, Run
from bot.planner.red_trunk import is_to_blame

Runs = int  # a set of runs: bit i stands for `Evidence.runs[i]`


class Evidence:
    """The runs that bear on the waiting changes, indexed by change and by job."""

    def __init__(self, queue: Queue, history: History) -> None:
        self.queue = queue
        self.waiting = {change.id: change for change in queue.waiting}
        # An outside push may have broken or mended anything, so what came before it is void.
        runs = [run for run in queue.runs if run.trunk >= queue.outside_push]
        relevant = [run for run in runs if not self.waiting.keys().isdisjoint(run.changes)]
        began = relevant[0].started if relevant else queue.now
        self.runs = [run for run in runs if run.ended is None or run.ended >= began]
        self.failures = self._open_failures(relevant, history)

    def _open_failures(self, relevant: list[Run], history: History) -> dict[str, list[Run]]:
        """Group by job the failed runs for which a waiting change may be to blame."""
        failed = [run for run in relevant if run.failed]
        counts = Counter(job for run in failed for job in run.failed)
        trunk_tests = [run for run in self.queue.runs if not run.changes]
        failures = defaultdict(list)
        for run in failed:
            broken = {history.ejected.get(change) for change in run.changes}
            # Jobs that fail together mostly have one cause, so one of them stands for the rest.
            if broken.isdisjoint(run.failed) and not is_to_blame(trunk_tests, run):
                failures[min(run.failed, key=lambda job: (-counts[job], job))].append(run)
        return dict(failures)

    @cached_property
    def containing(self) -> dict[int, Runs]:
        """For each change, the runs that tested it, as one of their own or within the trunk."""
        found: dict[int, Runs] = defaultdict(int)
        for index, run in enumerate(self.runs):
            for change in run.changes:
                found[change] |= 1 << index
        trunks, everything = [run.trunk for run in self.runs], (1 << len(self.runs)) - 1
        for change in found.keys() & self.queue.landed_at.keys():
            found[change] |= everything & -1 << bisect_left(trunks, self.queue.landed_at[change])
        return dict(sorted(found.items()))

    @cached_property
    def cleared(self) -> dict[int, set[str]]:
        """For each waiting change, the jobs that have passed with it."""
        jobs: dict[int, set[str]] = {change: set() for change in self.waiting}
        for run in self.runs:
            if run.passed and (tested := jobs.keys() & run.changes):
                passed = {job for job, _ in run.passed}
                for change in tested:
                    jobs[change] |= passed
        return jobs

    def passing(self, job: str) -> Runs:
        """The runs in which the job passed."""
        return sum(1 << i for i, run in enumerate(self.runs) if passed_at(run, job) is not None)

    def bit(self, run: Run) -> Runs:
        """The set of just this run."""
        return 1 << bisect_left(self.runs, run.id, key=lambda other: other.id)

    def tree(self, run: Run) -> set[int]:
        """The changes that the run tested, leaving out those that landed long ago."""
        bit = self.bit(run)
        return {change for change, runs in self.containing.items() if runs & bit}


def passed_at(run: Run, job: str) -> float | None:
    """When the job passed in the run, if it did.

    A green run counts for every job, even one that it had no need of, unless it ran none.
    """
    for name, at in run.passed:
        if name == job:
            return at
    return run.ended if run.state == "passed" and (run.passed or not run.changes) else None
