"""Finds the changes that an ejected one may clash with, for its message. Decides nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from bot.planner import constants
from bot.planner.history import History
from bot.planner.model import Eject, Queue, Run


@dataclass(frozen=True, slots=True)
class Partners:
    changes: tuple[int, ...]  # all that no result rules out, the likeliest first
    proven: bool  # it passes without them, so one of them is the cause. Else it may be at fault.


def partners(queue: Queue, history: History, eject: Eject, landed: Mapping[int, int]) -> Partners:
    """Find the others in the change's failed runs that no result rules out.

    `landed` is like `queue.landed_at`, for every landing that the change's own branch lacks.
    """

    def tested_with(run: Run) -> set[int]:
        in_trunk = (change for change, move in landed.items() if move <= run.trunk)
        return {*run.changes, *in_trunk} - {eject.change}

    failures = [tested_with(run) for run in queue.runs if run.id in eject.evidence]
    passes = [(run, tested_with(run)) for run in queue.runs if eject.job in dict(run.passed)]
    own_passes = [(run, others) for run, others in passes if eject.change in run.changes]
    # Where the others have not passed together, the fault may lie among those alone.
    own_failures = [them for them in failures if any(them <= others for _, others in passes)]

    def is_ruled_out(other: int) -> bool:
        without = sum(other not in them for them in own_failures)
        all_flakes = history.flake_rate(eject.job) ** without
        fails_anyway = without > 1 and all_flakes < constants.MAX_FLAKE_PROBABILITY
        return fails_anyway or any(other in others for _, others in own_passes)

    present = Counter(other for them in failures for other in them)
    possible = sorted(
        (other for other in present if not is_ruled_out(other)),
        key=lambda other: (-present[other], -landed.get(other, queue.trunk + 1), other),
    )
    # A pass from before an outside push leaves that push as a possible cause.
    passes_here = any(run.trunk >= queue.outside_push for run, _ in own_passes)
    return Partners(tuple(possible), passes_here and any(present[other] > 1 for other in possible))
