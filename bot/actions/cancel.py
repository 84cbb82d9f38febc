"""`cancel`: stop whatever waits on the PR."""

from __future__ import annotations

from bot.actions.call import Call
from bot.actions.cherry_pick import drop_backports
from bot.actions.revert_tasks import drop_reverts
from bot.actions.try_run import drop_tries
from bot.gate.reasons import NotAllowed
from bot.lifecycle.entries import Cancelled
from bot.messages import merging, trying
from bot.queue.reconcile import current_queue
from bot.queue.transitions import apply
from bot.store.queries import latest_entry


async def cancel(call: Call, *, quiet: bool = False) -> None:
    """If `quiet`, there is a reply only where something was stopped."""
    ctx = call.ctx
    if not call.is_writer and not call.is_author:
        return await call.refuse([NotAllowed(call.request.actor.login)], "", "Cancel")
    entry = await latest_entry(ctx.db, ctx.repo.id, call.pr.number)
    if entry and entry.is_active:
        await current_queue(ctx, entry.branch)  # it may have landed just before a crash
    # An author may withdraw their own work, but not keep it from being reverted.
    stopped = await drop_reverts(call) if call.is_writer else []
    stopped += await drop_backports(call)
    if await call.is_superseded():
        told = "\n\n".join(stopped) or (None if quiet else merging.superseded())
        return await call.answer("superseded", told)
    if await drop_tries(ctx, call.pr.number):
        stopped.insert(0, trying.cancelled())
    if entry and entry.is_active:
        await apply(ctx, entry, Cancelled(call.who))
        stopped.insert(0, merging.left_the_queue(entry.head))
    idle = None if quiet else merging.not_queued(ctx.handle, entry.reason if entry else None)
    await call.answer("accepted", "\n\n".join(stopped) or idle)
