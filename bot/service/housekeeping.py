"""The housekeeping lane's cycle. It takes each webhook after the merge lane has."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from bot.github import events
from bot.housekeeping import hooks as housekeeping
from bot.service import deliveries
from bot.service.steps import within
from bot.service.tasks import run_tasks, send_comments
from bot.step.context import Cycle, StepContext
from bot.summary import hooks as summary


async def reconcile_housekeeping(cycle: Cycle) -> None:
    batch = await within(cycle, partial(deliveries.waiting, "absorbed"))
    await deliveries.process_batch(cycle, batch, _hear)
    await run_tasks(cycle)
    await send_comments(cycle)


async def _hear(ctx: StepContext, batch: Sequence[deliveries.Stored]) -> None:
    heard = [(row.event, events.decode(row.payload)) for row in batch if row.event in events.WANTED]
    for listener in (*summary.LISTENERS, *housekeeping.LISTENERS) if heard else ():
        await listener(ctx, heard)
        await ctx.db.commit()
    await deliveries.mark(ctx, batch, "done")
