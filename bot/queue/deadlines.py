"""When an entry is given up. Time under a pause does not count."""

from __future__ import annotations

from collections.abc import Iterable

from sqlalchemy import select

from bot.gate.reasons import GaveUp
from bot.queue.state import QueueState
from bot.queue.transitions import fail
from bot.store.queue_tables import Entry, Pause


def deadline(queue: QueueState, entry: Entry) -> float:
    return entry.commanded_at + entry.paused_for + queue.config.queue.timeout.total_seconds()


async def give_up_if_late(queue: QueueState, entry: Entry) -> None:
    now = queue.ctx.now()
    if now >= deadline(queue, entry):
        await fail(queue.ctx, entry, [GaveUp(now - entry.commanded_at, entry.reason)])


async def count_pauses(queue: QueueState) -> None:
    """Credit the entries with the time that the queue has been paused since the last count."""
    row, now = queue.row, queue.ctx.now()
    query = select(Pause).where(Pause.repo_id == row.repo_id, Pause.branch.in_(["", row.branch]))
    spans = [
        (pause.at, min(now, pause.until or now, pause.resumed_at or now))
        for pause in await queue.ctx.db.scalars(query)
    ]
    if (end := max((end for _, end in spans), default=0)) != row.pauses_counted_to:
        for entry in queue.active:
            entry.paused_for += _covered(spans, max(row.pauses_counted_to, entry.commanded_at))
        row.pauses_counted_to = end


def _covered(spans: Iterable[tuple[float, float]], since: float) -> float:
    """The seconds after `since` that lie in at least one of the spans."""
    total = 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, since))
        since = max(since, end)
    return total
