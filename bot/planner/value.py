"""What a set of runs is worth, in minutes of waiting that they save.

A run makes progress in three ways: it lands changes that no earlier run lands, it proves changes
sound although it cannot land, and it narrows the search for culprits. Progress is worth the run's
lead: how much sooner it comes than it would from a run started at the next opportunity.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable

from bot.planner.constraints import Changes
from bot.planner.forecast import Forecast, Prospect
from bot.planner.samples import ALL, COUNT, Worlds, chance

# Beside landing a change, which is worth 1:
PROOF = 0.3  # proving it sound, so that any later run can take it along for nothing
RENT = 0.2  # the cost of holding a slot for a whole run, for each change that waits per slot

FULL_RISK = 0.05  # a proof is worth less for a change that is less likely than this to be broken
FEWEST_WORLDS = 24  # a rarer case is mostly the noise of sampling


class Outlook:
    """Some runs, added in the order in which they would end."""

    def __init__(self, forecast: Forecast, batch: int, slots: int, delay: float) -> None:
        self.forecast, self.batch = forecast, batch
        self.delay = delay  # minutes until the next opportunity to start a run
        self.worth = 0.0
        self.landings: list[tuple[Changes, Worlds]] = []
        weights = forecast.weights
        crowd = min(len(weights) / slots, batch)
        self._rent = RENT * crowd / slots if forecast.measured else 0
        proof = PROOF if batch >= len(weights) else 0  # in full batches, nothing rides free
        self._proofs = {
            change: proof * weights[change] * min(1, risk / FULL_RISK)
            for change, risk in forecast.risks.items()
        }
        # For each change, the worlds in which no run lands it, and in which none proves it either.
        self._unlanded = dict.fromkeys(weights, ALL)
        self._unproven = dict.fromkeys(weights, ALL)
        # For each inquiry, the worlds split into the cases that the runs will tell apart.
        self._cases = [[ALL] for _ in forecast.inquiries]
        self._retried: Changes = frozenset()

    def plus(self, runs: Iterable[Prospect]) -> Outlook:
        more = copy.copy(self)
        more.landings, more._cases = list(self.landings), list(self._cases)
        more._unlanded, more._unproven = dict(self._unlanded), dict(self._unproven)
        for run in runs:
            more._add(run)
        return more

    def gain(self, run: Prospect) -> float:
        """What the run would add to `worth`."""
        progress = self._settled(run) + self._learnt(run)
        lead = max(self.forecast.run_minutes - run.minutes + self.delay, self.delay / 10)
        return progress * lead - self._rent * run.busy

    def _settled(self, run: Prospect) -> float:
        lands, progress = self._lands(run), 0.0
        if lands:
            weights, unlanded = self.forecast.weights, self._unlanded
            for change in run.changes:
                progress += weights[change] * (lands & unlanded[change]).bit_count()
        if proves := run.green & ~lands:
            for change in run.changes:
                progress += self._proofs[change] * (proves & self._unproven[change]).bit_count()
        return progress / COUNT

    def _learnt(self, run: Prospect) -> float:
        progress = 0.0
        for index, passes, fails in self._telling_reports(run):
            inquiry, silent = self.forecast.inquiries[index], ~(passes | fails)
            remaining = inquiry.remaining
            for case in self._cases[index]:
                after = (
                    remaining(case & passes) + remaining(case & fails) + remaining(case & silent)
                )
                progress += remaining(case) - after
            for change in inquiry.second_failure.keys() & run.changes - self._retried:
                caught = chance(inquiry.suspects[change] & fails)
                progress += inquiry.second_failure[change] * caught
        return progress

    def _add(self, run: Prospect) -> None:
        self.worth += self.gain(run)
        if lands := self._lands(run):
            self.landings.append((run.changes, lands))
        for change in run.changes:
            self._unlanded[change] &= ~lands
            self._unproven[change] &= ~run.green
        for index, passes, fails in self._telling_reports(run):
            outcomes = passes, fails, ~(passes | fails)
            parts = (case & outcome for case in self._cases[index] for outcome in outcomes)
            self._cases[index] = [part for part in parts if part.bit_count() >= FEWEST_WORLDS]
            self._retried |= self.forecast.inquiries[index].second_failure.keys() & run.changes

    def _telling_reports(self, run: Prospect) -> Iterable[tuple[int, Worlds, Worlds]]:
        for index, (passes, fails) in enumerate(run.reports):
            suspects = self.forecast.inquiries[index].suspects
            if (passes or fails) and not run.changes.isdisjoint(suspects):
                yield index, passes, fails

    def _lands(self, run: Prospect) -> Worlds:
        """It is green, no landing has made it stale, and at most a batch of it is left."""
        lands = run.green if run.holds else 0
        small_enough = ALL if len(run.changes) <= self.batch else 0
        for changes, they_land in self.landings:
            if not changes <= run.changes:
                lands &= ~they_land
            elif len(run.changes) - len(changes) <= self.batch:
                small_enough |= they_land
        return lands & small_enough
