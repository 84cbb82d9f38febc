"""Tells a red trunk from broken changes, and runs the queue while it is red."""

from __future__ import annotations

from collections.abc import Sequence

from bot.planner import constants
from bot.planner.constraints import Constraints
from bot.planner.history import History
from bot.planner.model import Cancel, Plan, Queue, Run, Start


def is_to_blame(trunk_tests: Sequence[Run], run: Run) -> bool:
    """Whether the trunk failed the same job by itself, and had not recovered by this run."""
    return any(
        test.trunk >= run.trunk and not _recovered(trunk_tests, test, job, by=run.started)
        for test in trunk_tests
        for job in test.failed
        if job in run.failed
    )


def _recovered(tests: Sequence[Run], failure: Run, job: str, by: float) -> bool:
    """Whether a later test of the trunk had passed the job by then."""
    return any(
        test.id > failure.id and test.ended is not None and test.ended <= by
        for test in tests
        if test.state == "passed" or job in dict(test.passed)
    )


def plan_red_trunk(queue: Queue, history: History) -> Plan | None:
    """Plan the runs while the trunk is red or may be. None if it is taken to be green."""
    tests = [run for run in queue.runs if not run.changes and run.state != "cancelled"]
    current = [test for test in tests if test.trunk == queue.trunk]
    running = [run for run in queue.runs if run.state == "running"]
    free = queue.limits.slots - len(running)
    red = [
        test
        for test in current
        if any(not _recovered(current, test, job, by=queue.now) for job in test.failed)
    ]
    if not red:
        was_red = bool(tests) and tests[-1].state == "failed"
        pushed_since = was_red and tests[-1].trunk < queue.outside_push == queue.trunk
        return Plan((Start(()),)) if pushed_since and free > 0 else None

    if stale := [run for run in running if not run.holds]:
        return Plan(tuple(Cancel(run.id) for run in stale))
    wanted: list[tuple[int, ...]] = []
    job, due = None, queue.now
    if len(red) > 1:
        job, due = red[-1].failed[0], _next_test(red, history)
        wanted = _possible_fixes(queue, job, since=red[0].id)
    wake_at = None
    if len(red) < constants.MAX_TRUNK_TESTS and not any(
        test.state == "running" for test in current
    ):
        if due <= queue.now:
            wanted.insert(0, ())
        else:
            wake_at = due
    return Plan(tuple(Start(changes) for changes in wanted[: max(0, free)]), wake_at, job)


def _next_test(red: Sequence[Run], history: History) -> float:
    """When to test the red trunk again. The pause grows, so that a few tests span days."""
    ended = red[-1].ended or red[-1].started
    usual = history.run_minutes or ended - red[-1].started or constants.DEFAULT_RUN_MINUTES
    return ended + max(usual, constants.TRUNK_BACKOFF * (ended - red[0].started))


def _possible_fixes(queue: Queue, job: str, since: int) -> list[tuple[int, ...]]:
    """List a run for each change, as any may be the fix, and a second if another job failed it."""
    constraints = Constraints(queue)
    tries: dict[frozenset[int], list[Run]] = {}
    for run in queue.runs:
        if run.holds and run.state != "cancelled" and (run.id > since or not run.failed):
            tries.setdefault(constraints.unlanded(run), []).append(run)
    fixes = []
    for change in constraints.by_priority:
        alone = constraints.fit([change])
        tried = tries.get(alone, [])
        if alone and len(tried) < 2 and all(run.failed and job not in run.failed for run in tried):
            fixes.append(constraints.merge_order(alone))
    return list(dict.fromkeys(fixes))
