"""A queue as the planner sees it."""

from __future__ import annotations

from collections.abc import Sequence

from bot.planner import model
from bot.queue.limits import batch_limit
from bot.queue.state import QueueState
from bot.store.queue_tables import Entry, Run

MINUTE = 60


def snapshot(queue: QueueState, waiting: Sequence[Entry], slots: int) -> model.Queue:
    ids = frozenset(entry.id for entry in waiting)
    alone = frozenset(entry.id for entry in waiting if entry.alone)
    changes = [
        model.Change(
            id=entry.id,
            since=_since(entry, queue.ctx.now()) / MINUTE,
            is_ready=entry.state == "queued",
            priority=entry.priority,
            after=ids & {lower.id for lower in queue.beneath(entry)},
            conflicts=(ids if entry.alone else alone | (entry.conflicts & ids)) - {entry.id},
        )
        for entry in waiting
    ]
    own_runs = sum(run.ref is None for run in queue.running)  # they take no slot
    return model.Queue(
        now=queue.ctx.now() / MINUTE,
        limits=model.Limits(slots + own_runs, batch_limit(queue, waiting)),
        waiting=tuple(sorted(changes, key=lambda change: (change.since, change.id))),
        runs=tuple(_run(queue, run, ids) for run in queue.runs if _is_evidence(run)),
        trunk=queue.row.moves,
        landed_at={
            e.id: e.landed_move for e in queue.entries.values() if e.landed_move is not None
        },
        outside_push=queue.row.outside_push,
    )


def _since(entry: Entry, now: float) -> float:
    """When it could first be tested."""
    is_early = entry.merge_plan and entry.merge_plan.tests_early
    return entry.commanded_at if is_early else entry.ready_at or now


def _run(queue: QueueState, run: Run, waiting: frozenset[int]) -> model.Run:
    return model.Run(
        id=run.id,
        changes=run.entries,
        started=run.started_at / MINUTE,
        trunk=run.trunk_move,
        holds=queue.is_valid(run) and all(entry.id in waiting for entry in queue.unlanded(run)),
        state=run.state,
        ended=run.ended_at and run.ended_at / MINUTE,
        passed=tuple((job, at / MINUTE) for job, at in run.passed.items()),
        failed=tuple(dict.fromkeys(check.label for check in run.failed)),
    )


def _is_evidence(run: Run) -> bool:
    return run.purpose == "queue" and not run.set_aside
