"""The chores lane hears each webhook after the merge lane has."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bot.github import events
from bot.housekeeping import hooks as housekeeping
from bot.service import deliveries
from bot.service.followups import run_errands, send_notes
from bot.service.steps import within
from bot.summary import hooks as summary
from bot.work.context import Visit, Work


async def tend_chores(visit: Visit) -> None:
    batch = await within(visit, partial(deliveries.waiting, "absorbed"))
    await deliveries.sift(visit, batch, _hear)
    await run_errands(visit)
    await send_notes(visit)


async def _hear(work: Work, batch: Sequence[deliveries.Stored]) -> None:
    heard = [(row.event, events.decode(row.payload)) for row in batch if row.event in events.WANTED]
    for listener in (*summary.LISTENERS, *housekeeping.LISTENERS) if heard else ():
        await listener(work, heard)
        await work.db.commit()
    await deliveries.mark(work, batch, "done")
