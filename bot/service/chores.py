"""The chores lane hears each webhook after the merge lane has."""

from __future__ import annotations

from functools import partial

from bot.github import events
from bot.housekeeping import hooks as housekeeping
from bot.service import deliveries
from bot.service.followups import run_errands, send_notes
from bot.service.steps import PASSING, attempt, within
from bot.summary import hooks as summary
from bot.work.context import Listener, Visit, Work


async def tend_chores(visit: Visit) -> None:
    batch = await within(visit, partial(deliveries.waiting, "absorbed"))
    heard = [(row.event, events.decode(row.payload)) for row in batch if row.event in events.WANTED]

    async def tell(listener: Listener, work: Work) -> None:
        await listener(work, heard)

    for listener in (*summary.LISTENERS, *housekeeping.LISTENERS) if heard else ():
        if isinstance(error := await attempt(visit, partial(tell, listener)), PASSING):
            raise error  # the batch stays, and is heard again
    if batch:
        await within(visit, partial(deliveries.mark, deliveries=batch, state="done"))
    await run_errands(visit)
    await send_notes(visit)
