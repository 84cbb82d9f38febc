"""When each waiting change is likely to land."""

from __future__ import annotations

from bot.planner.history import History
from bot.planner.model import Queue


def etas(queue: Queue, history: History) -> dict[int, float]:
    """Minutes until each waiting change lands; empty until a run has been measured."""
    usual = history.run_minutes
    if usual is None:
        return {}
    reruns = 1 / ((1 - history.flaky) * (1 - history.broken)) - 1  # for each green run

    waiting, slots = {change.id for change in queue.waiting}, queue.limits.slots
    found: dict[int, float] = {}
    busy = []
    for run in queue.runs:
        left = history.minutes_left(run, queue.now, usual)
        if run.state == "running":
            busy.append(left)
        if run.holds and run.state in ("running", "passed"):
            eta = left * (1 + reruns)
            for change in waiting.intersection(run.changes):
                found[change] = min(eta, found.get(change, eta))

    # The others take the slots as they come free, a batch at a time.
    free_in = sorted([*busy, *[0.0] * slots][:slots])
    others = sorted((c for c in queue.waiting if c.id not in found), key=lambda c: -c.priority)
    for place, other in enumerate(others):
        rounds, slot = divmod(place // (queue.limits.batch or len(others)), slots)
        found[other.id] = free_in[slot] + (rounds + 1) * usual * (1 + reruns)
    return found
