"""When each waiting change is likely to land."""

from __future__ import annotations

from bot.planner.history import History
from bot.planner.model import Queue


def etas(queue: Queue, history: History) -> dict[int, float]:
    """Minutes until each waiting change lands; empty until a run has been measured."""
    minutes = history.run_minutes
    if minutes is None:
        return {}
    per_round = queue.limits.slots * (queue.limits.batch or len(queue.waiting))
    return {c.id: minutes * (1 + place // per_round) for place, c in enumerate(queue.waiting)}
