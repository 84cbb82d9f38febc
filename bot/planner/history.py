"""What a queue has learnt about its repository. Times are minutes."""

from __future__ import annotations

import statistics

import msgspec

from bot.planner.model import Eject, Land, Queue

RECENT_RUNS = 32  # finished runs to show the planner, besides those that hold a waiting change
SAMPLES = 50  # how many durations are kept


class History(msgspec.Struct, frozen=True):
    durations: tuple[float, ...] = ()  # of the latest green runs

    @property
    def run_minutes(self) -> float | None:
        """How long a green run takes, if one was ever measured."""
        return statistics.median(self.durations) if self.durations else None


def record(history: History, queue: Queue, step: Land | Eject) -> History:
    """Learn from a verdict, given the queue that it was reached on."""
    if isinstance(step, Eject):
        return history
    run = next(run for run in queue.runs if run.id == step.run)
    if not run.passed or run.ended is None or run.ended <= run.started:
        return history
    return History((*history.durations, run.ended - run.started)[-SAMPLES:])
