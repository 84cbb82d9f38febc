"""`cancel`: leave the queue."""

from __future__ import annotations

from bot.actions.call import Call
from bot.actions.try_run import drop_tries
from bot.gate.reasons import NotAllowed
from bot.messages import merging, trying
from bot.queue import outcomes
from bot.queue.advance import current_line
from bot.store.queries import latest_entry
from bot.store.queue_tables import ACTIVE


async def cancel(call: Call) -> None:
    work = call.work
    if not call.is_writer and not call.is_author:
        return await call.refuse([NotAllowed(call.request.actor.login)], "", "Cancel")
    if await call.is_superseded():
        return await call.answer("superseded", merging.superseded())
    tried = await drop_tries(work, call.pr.number)
    entry = await latest_entry(work.db, work.repo.id, call.pr.number)
    if entry and entry.state in ACTIVE:
        await current_line(work, entry.branch)  # it may have landed just before a crash
    if entry is None or entry.state not in ACTIVE:
        if tried:
            return await call.answer("accepted", trying.cancelled())
        return await call.answer(
            "accepted", merging.not_queued(work.handle, entry.reason if entry else None)
        )
    await outcomes.cancel(work, entry, call.who)
    await call.answer("accepted", merging.left_the_queue(entry.head))
