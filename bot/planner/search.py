"""Finds a good run to add to an outlook, without trying every set of changes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set

from bot.planner.constraints import Changes, Lineup
from bot.planner.forecast import Forecast, Prospect
from bot.planner.value import Outlook

SAFE, CLEAR = 0.125, 0.02  # risks below which a change is no suspect, and is as good as proven
IN_VIEW = 64  # changes that are considered for a new run, besides those in runs already


class Search:
    def __init__(
        self, lineup: Lineup, forecast: Forecast, going: Sequence[Prospect], left_out: Set[int]
    ) -> None:
        self.lineup, self.forecast = lineup, forecast
        in_runs = set[int]().union(*(run.changes for run in going if run.holds))
        others = [change for change in lineup.by_priority if change not in in_runs]
        in_view = in_runs.union(others[:IN_VIEW]) - left_out
        self.order = sorted(
            (change for change in lineup.by_priority if change in in_view),
            key=lambda c: (-lineup.priority[c], forecast.risks[c] / forecast.weights[c]),
        )
        # A change that was overtaken too often is in every new run, so nothing more passes it.
        oldest = next(iter(lineup.waiting.values()))
        is_overdue = forecast.history.is_overdue(oldest.since)
        self.overdue = lineup.in_order(lineup.needs(oldest.id))[:1] if is_overdue else ()

    def best(self, outlook: Outlook, going: Sequence[Prospect]) -> tuple[float, Changes]:
        """The best of some likely runs, improved by adding or removing one suspect at a time."""
        bases = [changes for changes, _ in outlook.landings]
        tried = {frozenset[int](), *(run.changes for run in going if run.holds)}
        best: tuple[float, Changes] = float("-inf"), frozenset()

        def consider(wanted: Sequence[int]) -> None:
            nonlocal best
            changes = self.lineup.fit([*self.overdue, *wanted], bases)
            if changes not in tried and changes.issuperset(self.overdue):
                tried.add(changes)
                gain = outlook.gain(self.forecast.of_new(changes, len(going)))
                if gain > best[0] + 1e-9 * outlook.delay:  # rounding must not break a tie
                    best = gain, changes

        for wanted in self._likely_runs(bases):
            consider(wanted)
        for change in self.order:
            if self.forecast.risks[change] >= SAFE:
                others = [other for other in self.order if other in best[1] and other != change]
                consider(others if change in best[1] else [change, *others])
        return best

    def _likely_runs(self, bases: Sequence[Changes]) -> Iterator[Sequence[int]]:
        order, risks = self.order, self.forecast.risks
        safe = [change for change in order if risks[change] < SAFE]
        clear = [change for change in order if risks[change] < CLEAR]
        for base in (frozenset[int](), *bases):  # bets on each run, and one against it
            yield [*base, *safe]
            yield [*base, *clear]
            yield [*base]
            yield [change for change in safe if change not in base]
        for size in range(1, len(order) + 1, 1 + len(order) // IN_VIEW):
            yield order[:size]
        for suspect in [change for change in order if risks[change] >= SAFE][:IN_VIEW]:
            yield [suspect]
            yield [suspect, *safe]
        for inquiry in self.forecast.inquiries:
            suspects = [change for change in inquiry.suspects if change in order]
            safe = [change for change in safe if change not in inquiry.suspects]
            for some in _halves_and_quarters(suspects):
                yield some
                yield [*some, *safe]


def _halves_and_quarters(changes: list[int]) -> Iterator[list[int]]:
    for parts in 2, 4:
        for part in range(parts):
            yield changes[part * len(changes) // parts : (part + 1) * len(changes) // parts]
