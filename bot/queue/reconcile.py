"""One pass over one queue."""

from __future__ import annotations

from bot.facts import Check
from bot.gate.reasons import MergeBlocked, Paused, Reason, Stalled
from bot.lifecycle.retry import EXPLAIN_AFTER
from bot.lookups.blocks import merge_block
from bot.messages.reasons import explain
from bot.queue import candidates
from bot.queue.entries import deadline, give_up_if_late, review_entries
from bot.queue.execute import execute_plan
from bot.queue.report import report
from bot.queue.results import observe_runs
from bot.queue.state import QueueState, load_queue
from bot.queue.trunk import follow_trunk
from bot.step.context import StepContext
from bot.store.queries import pauses


async def current_queue(ctx: StepContext, branch: str) -> QueueState:
    queue = await load_queue(ctx, branch)
    if queue.row.tip_stale:
        await follow_trunk(queue)
    return queue


async def standing_hold(queue: QueueState) -> Reason | None:
    ctx = queue.ctx
    for pause in await pauses(ctx.db, ctx.repo.id, queue.branch, ctx.now()):
        ctx.wake_at(pause.until)
        return Paused(pause.reason, pause.until)
    return queue.loaded.fault or (await merge_block(ctx, queue.config) if queue.active else None)


async def reconcile_queue(
    ctx: StepContext, branch: str, changed: dict[str, tuple[Check, ...]]
) -> QueueState:
    queue = await current_queue(ctx, branch)
    await review_entries(queue, changed)
    await observe_runs(queue, changed)
    hold = await standing_hold(queue)
    if hold is None or isinstance(hold, MergeBlocked):
        hold = await execute_plan(queue, forced_only=hold is not None) or hold
    for run in queue.running:
        if run.purpose == "queue" and not queue.active:
            candidates.stop(ctx, run, "cancelled")
    queue.row.stalled_since = None
    await _show(queue, hold)
    for entry in queue.active:
        ctx.wake_at(entry.recheck_at)
        ctx.wake_at(deadline(queue, entry))
    for run in queue.running:
        ctx.wake_at(run.recheck_at)
    return queue


async def note_stall(branch: str, why: str, ctx: StepContext) -> None:
    """A pass that keeps failing never gets as far as the comments, and perhaps the deadlines."""
    queue = await load_queue(ctx, branch, ctx.repo.config_commit)  # fetching may be what fails
    since = queue.row.stalled_since = queue.row.stalled_since or ctx.now()
    if ctx.now() - since >= EXPLAIN_AFTER:
        for entry in queue.active:
            await give_up_if_late(queue, entry)
        await _show(queue, Stalled(why))


async def _show(queue: QueueState, hold: Reason | None) -> None:
    queue.row.hold = explain(hold, "") if hold else None
    await report(queue, hold)
    await queue.ctx.db.commit()
