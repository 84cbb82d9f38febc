"""When a run lands, and when a change is ejected."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.planner.belief import Trouble
from bot.planner.evidence import Evidence, passed_at
from bot.planner.lineup import Lineup
from bot.planner.model import Eject, Land, Queue, Run, Start
from bot.planner.worlds import chance

SURE = 0.95  # guilt at which a change that has failed twice is ejected


def landing(queue: Queue, lineup: Lineup) -> Land | None:
    """Of the green runs that may land, the one with the most urgent, then the most, changes."""
    green = {
        run.id: changes
        for run in queue.runs
        if run.state == "passed" and run.holds and (changes := lineup.unlanded(run))
        if len(changes) <= lineup.batch
    }

    def merit(run: int) -> tuple[int, int]:
        return max(lineup.waiting[change].priority for change in green[run]), len(green[run])

    return Land(max(green, key=merit)) if green else None


def convictions(
    evidence: Evidence, troubles: Sequence[Trouble], lineup: Lineup
) -> Iterator[Eject | Start]:
    """For each change that is surely guilty, its ejection or the runs that the proof lacks."""
    for trouble in troubles:
        for change, guilty in sorted(trouble.alone.items()):
            if chance(guilty) < SURE:
                continue
            failures = [run for run in trouble.failures if change in run.changes]
            if len(failures) < 2:
                continue
            queue = evidence.queue
            if not queue.limits.may_test_trunk or _passes_without(evidence, change, trouble.job):
                partner = _partner(evidence, change, trouble.job, failures)
                yield Eject(change, trouble.job, tuple(run.id for run in failures), partner)
                continue
            yield Start(())
            if failures[-1].trunk < queue.trunk and (alone := lineup.fit([change])):
                yield Start(lineup.in_order(alone))


def _passes_without(evidence: Evidence, change: int, job: str) -> bool:
    """Whether the trunk is cleared: both as it is now, and as it was when the change failed.

    For the second, a pass counts only if it held nothing new, which might have been a fix.
    """
    failures = [run for run in evidence.failures[job] if change in run.changes]
    failed_with = set[int]().union(*map(evidence.tree, failures))
    began = min(run.ended or run.started for run in failures)
    now = then = False
    for run in evidence.runs:
        if change not in run.changes and (at := passed_at(run, job)) is not None:
            now |= at >= began and (run.holds or run.trunk == evidence.queue.trunk)
            then |= at >= failures[0].started and evidence.tree(run) <= failed_with
    return now and then


def _partner(evidence: Evidence, change: int, job: str, failures: Sequence[Run]) -> int | None:
    """If the change has passed the job, the nearest one that was in each failure but no pass."""
    passes = [r for r in evidence.runs if change in r.changes and passed_at(r, job) is not None]
    if not passes:
        return None
    always_there = set.intersection(*map(evidence.tree, failures[-2:]))
    partners = always_there.difference(*map(evidence.tree, passes))
    return min(sorted(partners), key=lambda other: abs(other - change), default=None)
