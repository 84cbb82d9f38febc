"""Lays out the pictures: which PRs are in which run, the plot of waits, and a PR's timeline."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from bot.store.stats import FlakyJob
from bot.store.views import AuditView, PullView, QueueView, RunView

MAX_LANES = 8
OUTCOMES = ("landed", "failed", "cancelled")
WAIT_BOUNDS = {
    **{f"{n} s": n for n in (15, 30)},
    **{f"{n} min": n * 60 for n in (1, 2, 5, 10, 20, 40)},
    **{f"{n} h": n * 3600 for n in (1, 2, 4, 8, 24)},
}

Bar = tuple[str, float, str]  # a label, a length from 0 to 1, and a caption


@dataclass(frozen=True, slots=True)
class Lane:
    """A run, drawn as a line down the queue. It has a letter, as ids count all repositories."""

    letter: str
    run: RunView
    held: tuple[int, ...]  # its PRs that still wait
    stops: frozenset[int]  # their rows
    first: int
    last: int

    def marks(self, row: int) -> str:
        shapes = {
            "stop": row in self.stops,
            "above": self.first < row <= self.last,
            "below": self.first <= row < self.last,
        }
        return " ".join(name for name, drawn in shapes.items() if drawn)


def lanes(queue: QueueView) -> list[Lane]:
    """Lay out the runs. Running ones come before finished ones, where not all fit."""
    row_of = {entry.number: row for row, entry in enumerate(queue.entries)}
    telling = [run for run in queue.runs if run.state == "running" or row_of.keys() & run.numbers]
    chosen = sorted(telling, key=lambda run: (run.state != "running", -run.id))[:MAX_LANES]
    drawn = []
    for letter, run in zip(ascii_uppercase, sorted(chosen, key=lambda run: run.id), strict=False):
        held = tuple(number for number in run.numbers if number in row_of)
        rows = frozenset(row_of[number] for number in held if run.purpose == "queue")
        drawn.append(Lane(letter, run, held, rows, min(rows, default=0), max(rows, default=0)))
    return drawn


def histogram(waits: Sequence[float]) -> list[Bar]:
    """Each band from the shortest wait's to the longest's, with how many fall in it."""
    bounds, names = list(WAIT_BOUNDS.values()), list(WAIT_BOUNDS)
    labels = [*(f"≤ {name}" for name in names), f"> {names[-1]}"]
    counts = Counter(bisect_left(bounds, wait) for wait in waits)
    bands = range(min(counts), max(counts) + 1) if counts else ()
    return [(labels[band], counts[band] / len(waits), str(counts[band])) for band in bands]


def flakes(jobs: Sequence[FlakyJob]) -> list[Bar]:
    return [(job.job, job.flakes / job.runs, f"{job.flakes} of {job.runs}") for job in jobs]


def story(pull: PullView) -> list[AuditView | RunView]:
    """Events and runs in one order of time. A run comes before the outcome that it led to."""

    def moment(item: AuditView | RunView) -> tuple[float, int]:
        if isinstance(item, RunView):
            return item.started_at, 1
        return item.at, 2 if item.action in OUTCOMES else 0

    sources: list[Sequence[AuditView | RunView]] = [pull.events, pull.runs]
    return list(heapq.merge(*sources, key=moment))
