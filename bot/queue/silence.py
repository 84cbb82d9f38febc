"""Finds out whether CI starts on no candidate at all, so that PRs need not time out one by one.

When the oldest run has been silent for long, a *canary* tests a PR that it does not hold. If that
is silent too, no PR is to blame, and all that waited are told together.
"""

from __future__ import annotations

from collections.abc import Sequence

from bot.gate.reasons import CiSilent, Reason
from bot.git.build import Built
from bot.lifecycle.runs import Testing
from bot.queue import candidates
from bot.queue.dry_merge import dry_merge
from bot.queue.snapshot import MINUTE
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import fail, finish
from bot.store.queue_tables import Entry, Run


async def watch(queue: QueueState, waiting: Sequence[Entry]) -> CiSilent | None:
    """Start a canary if one is due. Gives the reason to show while it, too, is silent."""
    ctx, silent = queue.ctx, _silent_runs(queue)
    canary = next((run for run in queue.running if run.purpose == "canary"), None)
    if not silent or (canary and not all(entry.is_active for entry in queue.unlanded(canary))):
        if canary:
            finish(ctx, canary, "cancelled")
        return None
    oldest, timeout = silent[0], queue.config.checks.start_timeout.total_seconds()
    # Some CI says nothing until it has finished.
    due = oldest.started_at + max(timeout / 3, 1.5 * (queue.row.history.run_minutes or 0) * MINUTE)
    if ctx.now() < due:
        ctx.wake_at(due)
        return None
    if not any(run.purpose == "canary" and run.id > oldest.id for run in queue.runs) and not canary:
        await _start_canary(queue, oldest, waiting)
    return CiSilent(oldest.started_at + timeout)


async def give_up(queue: QueueState, run: Run, reason: Reason) -> bool:
    """End a run that has timed out, with all who waited, if its canary has been as silent."""
    ctx, silent = queue.ctx, _silent_runs(queue)
    long_ago = ctx.now() - queue.config.checks.start_timeout.total_seconds() / 3
    canaries = [r for r in queue.running if r.purpose == "canary" and r.started_at <= long_ago]
    if run not in silent or not canaries or not isinstance(canaries[0].phase, Testing):
        return False
    for each in *silent, *canaries:
        finish(ctx, each, "cancelled")
    for entry in queue.queued:
        plan = merge_plan_of(entry)
        needs_candidate = not (entry.options.force or plan.updates_first)
        if needs_candidate and (entry.ready_at or 0) <= canaries[0].started_at:
            await fail(ctx, entry, [reason])
    return True


def _silent_runs(queue: QueueState) -> list[Run]:
    """The queue's runs in CI that are newer than any candidate with a check, oldest first."""
    latest = max((run.id for run in queue.runs if run.has_checks), default=0)
    return [
        run
        for run in queue.running
        if run.purpose == "queue" and run.entries and run.id > latest
        if isinstance(run.phase, Testing) and not run.phase.retry
    ]


async def _start_canary(queue: QueueState, oldest: Run, waiting: Sequence[Entry]) -> None:
    for entry in waiting:
        if entry.id not in oldest.entries and not queue.beneath(entry):
            built = await dry_merge(queue.ctx, queue.row.tip, [entry])
            if isinstance(built, Built):
                await candidates.start(queue, [entry], built.tree, purpose="canary")
                return
