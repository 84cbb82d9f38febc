"""The planner: stack the waiting changes, and try the suspects of a failure alone."""

from __future__ import annotations

from bot.planner.history import History
from bot.planner.model import Cancel, Eject, Land, Plan, Queue, Run, Start


def plan(queue: Queue, history: History) -> Plan:
    """The next steps for this queue."""
    waiting = {change.id: change for change in queue.waiting}
    batch = queue.limits.batch or len(waiting)

    def unlanded(run: Run) -> tuple[int, ...]:
        return tuple(change for change in run.changes if change in waiting)

    for run in reversed(queue.runs):
        if run.state == "passed" and run.holds and 0 < len(unlanded(run)) <= batch:
            return Plan((Land(run.id),))
    running = [run for run in queue.runs if run.state == "running"]
    if stale := [r for r in running if not r.holds or (r.changes and not unlanded(r))]:
        return Plan(tuple(Cancel(run.id) for run in stale))

    current = [run for run in queue.runs if run.holds and run.state != "cancelled"]
    failed = [run for run in current if run.state == "failed"]
    probes = [run for run in current if not run.changes]
    red_probes = [run for run in probes if run.state == "failed"]
    red = None
    if len(red_probes) > 1 and not any(run.state == "passed" for run in probes):
        red = red_probes[-1].failed[0]

    wanted: list[tuple[int, ...]] = []
    stack: tuple[int, ...] = ()
    for change in sorted(queue.waiting, key=lambda change: -change.priority):
        alone = [run for run in failed if unlanded(run) == (change.id,)]
        if red:
            if not alone and not change.after:
                wanted.append((change.id,))
        elif len(alone) > 1:
            cleared = any(r.state == "passed" and r.id > alone[0].id for r in probes)
            if cleared or not queue.limits.may_test_trunk:
                return Plan((Eject(change.id, alone[-1].failed[0], tuple(r.id for r in alone)),))
            wanted.append(())
        elif any(change.id in run.changes for run in failed):
            if not change.after:
                wanted.append((change.id,))
        elif change.after <= set(stack) and not change.conflicts & set(stack):
            stack += (change.id,)
            wanted.append(stack)

    taken = {unlanded(run) for run in current if run.state != "failed" and unlanded(run)}
    taken |= {() for run in running if not run.changes}
    starts = [Start(changes) for changes in dict.fromkeys(wanted) if changes not in taken]
    return Plan(tuple(starts[: max(0, queue.limits.slots - len(running))]), red_trunk=red)
