"""Finds out whether CI starts on no candidate at all, so that PRs need not time out one by one.

Two silent runs with no PR in common show that no PR is to blame. When the oldest run has been
silent for long and there are no such two, a *canary* makes up the pair.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from bot.gate.reasons import CiSilent, Reason
from bot.git.build import Built
from bot.lifecycle.runs import Testing
from bot.queue import candidates
from bot.queue.dry_merge import dry_merge
from bot.queue.snapshot import MINUTE
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import fail, finish
from bot.store.queue_tables import Entry, Run

SILENT_AFTER = 1 / 3  # of `start_timeout`, after which a run counts as silent
LATEST_CANARY = 0.6  # of it, so that a canary can count as silent before it ends


async def watch(queue: QueueState, waiting: Sequence[Entry]) -> CiSilent | None:
    """Start or cancel canaries as needed. Gives the reason to show while CI is silent."""
    ctx, runs = queue.ctx, _without_checks(queue)
    oldest = next((run for run in runs if run.purpose == "queue"), None)
    for run in queue.running:
        if run.purpose == "canary" and not (oldest and _is_wanted(queue, run)):
            finish(ctx, run, "cancelled")
    if oldest is None:
        return None
    timeout = queue.config.checks.start_timeout.total_seconds()
    usual = (queue.row.history.run_minutes or 0) * MINUTE  # some CI says nothing until it ends
    wait = min(max(timeout * SILENT_AFTER, 1.5 * usual), timeout * LATEST_CANARY)
    if ctx.now() < (due := oldest.started_at + wait):
        ctx.wake_at(due)
        return None
    if not any(run.purpose == "canary" and run.id > oldest.id for run in queue.runs):
        await _start_canaries(queue, waiting)
    return CiSilent(max(oldest.started_at + timeout, oldest.recheck_at or 0))


async def give_up(queue: QueueState, run: Run, reason: Reason) -> bool:
    """End a run that has timed out, and fail all who waited, if no PR is to blame."""
    ctx, runs = queue.ctx, _without_checks(queue)
    long_ago = ctx.now() - queue.config.checks.start_timeout.total_seconds() * SILENT_AFTER
    if run not in runs or not _has_a_pair([it for it in runs if it.started_at <= long_ago]):
        return False
    for each in runs:
        finish(ctx, each, "cancelled")
    for entry in queue.queued:
        needs_candidate = not (entry.options.force or merge_plan_of(entry).updates_first)
        if needs_candidate and (entry.ready_at or 0) <= long_ago:
            await fail(ctx, entry, [reason])
    return True


def _without_checks(queue: QueueState) -> list[Run]:
    """The entries' runs in CI that are newer than any candidate with a check, oldest first.

    There are none while CI is at work on a candidate, as it may take them one at a time.
    """
    if any(run.has_checks for run in queue.running):
        return []
    latest = max((run.id for run in queue.runs if run.has_checks), default=0)
    return [
        r for r in queue.running if r.ref and r.entries and r.id > latest and r.phase == Testing()
    ]


def _has_a_pair(runs: Sequence[Run]) -> bool:
    return any(set(one.entries).isdisjoint(other.entries) for one, other in combinations(runs, 2))


def _is_wanted(queue: QueueState, canary: Run) -> bool:
    return all(queue.entries[entry_id].is_active for entry_id in canary.entries)


async def _start_canaries(queue: QueueState, waiting: Sequence[Entry]) -> None:
    """Start one, or two if every run holds every PR."""
    runs = _without_checks(queue)
    smallest = min(runs, key=lambda run: len(run.entries))
    singles = [entry for entry in waiting if not queue.beneath(entry)]
    others = [entry for entry in singles if entry.id not in smallest.entries]
    if not _has_a_pair(runs) and (others or len(singles) > 1):
        for entry in others[:1] or singles[:2]:
            if isinstance(built := await dry_merge(queue.ctx, queue.row.tip, [entry]), Built):
                await candidates.start(queue, [entry], built.tree, purpose="canary")
