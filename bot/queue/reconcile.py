"""One pass over one queue: observe, move phases, plan and carry out, then report."""

from __future__ import annotations

from bot.facts import Check
from bot.gate.reasons import CiSilent, MergeBlocked, Paused, Reason, Stalled
from bot.lifecycle.entries import Retargeting, Unreadable, Updating
from bot.lifecycle.retry import EXPLAIN_AFTER, Retry
from bot.lifecycle.runs import retry_of
from bot.lookups.blocks import merge_block
from bot.messages.reasons import explain
from bot.queue.deadlines import count_pauses, deadline, give_up_if_late
from bot.queue.entries import next_reading, review_entries
from bot.queue.execute import execute_plan
from bot.queue.report import report
from bot.queue.results import next_observation, observe_runs
from bot.queue.state import QueueState, load_queue
from bot.queue.transitions import finish
from bot.queue.trunk import follow_trunk
from bot.step.context import StepContext
from bot.store.queries import pauses


async def reconcile_queue(
    ctx: StepContext, branch: str, changed: dict[str, tuple[Check, ...]]
) -> QueueState:
    queue = await current_queue(ctx, branch)
    await count_pauses(queue)
    await review_entries(queue, changed)
    await observe_runs(queue, changed)
    hold = await standing_hold(queue)
    if hold is None or isinstance(hold, MergeBlocked):
        hold = await execute_plan(queue, forced_only=hold is not None) or hold
    for run in queue.running:
        if not run.tell and not queue.active:
            finish(ctx, run, "cancelled")
    goes_on = ctx.cycle.due_at is not None and ctx.cycle.due_at <= ctx.now()
    if hold or not (queue.row.hold and goes_on):  # the next pass may find that it is still held
        await _show(queue, hold)
    ctx.cycle.lasting_failure = ctx.cycle.lasting_failure or _lasting_failure(queue, hold)
    for entry in queue.active:
        ctx.wake_at(next_reading(entry))
    for run in queue.running:
        ctx.wake_at(next_observation(run))
    return queue


async def note_stall(branch: str, retry: Retry, ctx: StepContext) -> None:
    """Tell people why the queue's passes keep failing, and keep the deadlines meanwhile."""
    if ctx.now() < retry.since + EXPLAIN_AFTER:
        return ctx.wake_at(retry.since + EXPLAIN_AFTER)
    queue = await load_queue(ctx, branch, ctx.repo.config_commit)  # fetching may be what fails
    await count_pauses(queue)
    for entry in queue.active:
        await give_up_if_late(queue, entry)
    await _show(queue, Stalled(retry.failure.cause))


async def current_queue(ctx: StepContext, branch: str) -> QueueState:
    """Load the queue, and catch up with its trunk if that may have moved."""
    queue = await load_queue(ctx, branch)
    if queue.row.tip_stale:
        await follow_trunk(queue)
    return queue


async def standing_hold(queue: QueueState) -> Reason | None:
    """The pause, invalid config or merge block that keeps the queue from landing."""
    ctx = queue.ctx
    for pause in await pauses(ctx.db, ctx.repo.id, queue.branch, ctx.now()):
        ctx.wake_at(pause.until)
        return Paused(pause.reason, pause.until)
    return queue.loaded.fault or (await merge_block(ctx, queue.config) if queue.active else None)


def _lasting_failure(queue: QueueState, hold: Reason | None) -> str | None:
    if isinstance(hold, Stalled | CiSilent):
        return hold.why if isinstance(hold, Stalled) else "CI starts on no candidate"
    retries = [retry_of(run.phase) for run in queue.running]
    retries += [
        e.phase.retry
        for e in queue.active
        if isinstance(e.phase, Unreadable | Updating | Retargeting)
    ]
    lasting = (retry for retry in retries if retry and retry.duration >= EXPLAIN_AFTER)
    return next((retry.failure.cause for retry in lasting), None)


async def _show(queue: QueueState, hold: Reason | None) -> None:
    queue.row.hold = explain(hold, "") if hold else None
    await report(queue, hold)
    await queue.ctx.db.commit()
    if not isinstance(hold, Paused):  # or the deadlines would keep just ahead of the clock
        for entry in queue.active:
            queue.ctx.wake_at(deadline(queue, entry))
