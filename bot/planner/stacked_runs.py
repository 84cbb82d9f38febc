"""Runs that hold more than a batch. Each can land only on a footing: a smaller run within it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bot.planner.constraints import Changes, Lineup
from bot.planner.forecast import Prospect
from bot.planner.model import Run
from bot.planner.samples import chance


def in_landing_order(
    runs: Sequence[tuple[Run, Prospect]], batch: int, run_minutes: float
) -> list[tuple[Run, Prospect]]:
    """Soonest first, with no run's time coming before its footing's."""
    timed: list[tuple[Run, Prospect]] = []
    for run, it in sorted(runs, key=lambda row: len(row[1].changes)):
        if len(it.changes) > batch:
            below = [p.minutes for _, p in timed if p.holds and _carries(p.changes, it, batch)]
            it = replace(it, minutes=max(it.minutes, min(below, default=0)))
        timed.append((run, it))

    def turn(row: tuple[Run, Prospect]) -> tuple[float, int, int]:
        landings = -(-len(row[1].changes) // batch)
        return min(row[1].minutes, run_minutes), landings, row[0].id

    return sorted(timed, key=turn)


def missing_footing(prospects: Sequence[Prospect], lineup: Lineup) -> Changes | None:
    """The run that a sound one needs under it, as when a flake has hit the foot of a stack."""
    holding = [prospect for prospect in prospects if prospect.holds]
    footings = [frozenset[int]()]
    for it in sorted(holding, key=lambda prospect: len(prospect.changes)):
        if any(_carries(lower, it, lineup.batch) for lower in footings):
            footings.append(it.changes)
        elif it.changes and chance(it.green) > 0.5:
            footing = lineup.fit(lineup.in_order(it.changes), footings)
            if footing and all(footing != other.changes for other in holding):
                return footing
    return None


def _carries(lower: Changes, upper: Prospect, batch: int) -> bool:
    return lower < upper.changes and len(upper.changes) - len(lower) <= batch
