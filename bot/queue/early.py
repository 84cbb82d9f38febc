"""Which entries are tested beside their own checks."""

from __future__ import annotations

from collections.abc import Collection

from bot.queue.state import QueueState
from bot.store.queue_tables import Entry

GRACE = 0.1  # of a green run's length, for which it waits for a PR's own checks


def early_entries(queue: QueueState, aside: Collection[int]) -> list[Entry]:
    """The entries whose own checks are running, less those that would keep others waiting.

    One that a green run has waited for, or whose candidate gave no result, is left out until it is
    ready. So is the bottom of a stack, which lands with the rest.
    """
    ctx = queue.ctx
    left_out = {entry.below for entry in queue.active}
    early = [entry for entry in queue.testable if entry.state != "queued"]
    for run in queue.runs:
        if run.ref and run.set_aside:
            left_out.update(run.entries)
        elif run.state == "passed" and run.ended_at is not None:
            until = run.ended_at + GRACE * (run.ended_at - run.started_at)
            if until <= ctx.now():
                left_out.update(run.entries)
            elif any(entry.id in run.entries for entry in early):
                ctx.wake_at(until)
    return [entry for entry in early if entry.id not in left_out and entry.number not in aside]
