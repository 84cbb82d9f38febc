"""`status`: say what the PR waits for."""

from __future__ import annotations

from bot.actions.call import Call
from bot.actions.merge import still_queued
from bot.gate.reasons import NotAllowed
from bot.messages import merging
from bot.store.queries import latest_entry


async def status(call: Call) -> None:
    ctx = call.ctx
    if not call.is_writer and not call.is_author:
        return await call.refuse([NotAllowed(call.request.actor.login)], "", "Status")
    if entry := await still_queued(call):
        return await call.answer("answered", merging.status(entry.head, entry.branch, entry.reason))
    last = await latest_entry(ctx.db, ctx.repo.id, call.pr.number)
    await call.answer("answered", merging.not_queued(ctx.handle, last.reason if last else None))
