"""Handles runs of more than a batch. Each lands only after its base: a smaller run within it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bot.planner.constraints import Changes, Constraints
from bot.planner.forecast import Forecast
from bot.planner.model import Run
from bot.planner.samples import probability


def in_landing_order(
    runs: Sequence[tuple[Run, Forecast]], batch: int, run_minutes: float
) -> list[tuple[Run, Forecast]]:
    """Sort the runs by when they could land, which is never before their bases."""
    timed: list[tuple[Run, Forecast]] = []
    for run, it in sorted(runs, key=lambda row: len(row[1].changes)):
        if len(it.changes) > batch:
            below = [p.minutes for _, p in timed if p.valid and _is_base_of(p.changes, it, batch)]
            it = replace(it, minutes=max(it.minutes, min(below, default=0)))
        timed.append((run, it))

    def rank(row: tuple[Run, Forecast]) -> tuple[float, int, int]:
        landings = -(-len(row[1].changes) // batch)
        return min(row[1].minutes, run_minutes), landings, row[0].id

    return sorted(timed, key=rank)


def missing_base(forecasts: Sequence[Forecast], constraints: Constraints) -> Changes | None:
    """Find a base that a likely green run lacks, as when a flake has failed the one it had."""
    valid = [forecast for forecast in forecasts if forecast.valid]
    bases = [frozenset[int]()]
    for it in sorted(valid, key=lambda forecast: len(forecast.changes)):
        if any(_is_base_of(lower, it, constraints.batch) for lower in bases):
            bases.append(it.changes)
        elif it.changes and probability(it.green) > 0.5:
            base = constraints.fit(constraints.merge_order(it.changes), bases)
            if base and all(base != other.changes for other in valid):
                return base
    return None


def _is_base_of(lower: Changes, upper: Forecast, batch: int) -> bool:
    return lower < upper.changes and len(upper.changes) - len(lower) <= batch
