"""Which entries are tested beside their own checks."""

from __future__ import annotations

from collections.abc import Collection

from bot.lifecycle.entries import is_settling
from bot.queue.state import QueueState
from bot.store.queue_tables import Entry

GRACE = 0.1  # of a green run's length, for which it waits for a PR's own checks


def early_entries(queue: QueueState, aside: Collection[int]) -> list[Entry]:
    """The entries whose own checks are running, less those that would keep others waiting.

    One that a green run has waited for is left out once another PR is ready, or that run is void.
    So is one whose candidate gave no result, and the bottom of a stack, which lands with the rest.
    """
    ctx = queue.ctx
    left_out = {entry.below for entry in queue.active}
    early = [entry for entry in queue.testable if entry.state != "queued"]
    slow = {entry.id for entry in early if not is_settling(entry.phase)}
    is_awaited = bool(queue.queued)
    for run in queue.runs:
        if run.ref and run.set_aside:
            left_out.update(run.entries)
        elif run.state == "passed" and run.ended_at and not slow.isdisjoint(run.entries):
            until = run.ended_at + GRACE * (run.ended_at - run.started_at)
            if ctx.now() < until:
                ctx.wake_at(until)
            elif is_awaited or not queue.is_valid(run):
                left_out.update(slow.intersection(run.entries))
    return [entry for entry in early if entry.id not in left_out and entry.number not in aside]
