"""Chooses which runs to start and which to cancel, by their expected value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set

from bot.planner import constants
from bot.planner.constraints import Changes, Constraints
from bot.planner.forecast import Forecast, Forecaster
from bot.planner.model import Cancel, Queue, Start
from bot.planner.stacked_runs import in_landing_order, missing_base
from bot.planner.value import ExpectedValue


class Chooser:
    """Weighs the runs that are going against the best new ones."""

    def __init__(
        self, queue: Queue, constraints: Constraints, forecaster: Forecaster, culprits: Set[int]
    ) -> None:
        self.queue, self.constraints, self.forecaster = queue, constraints, forecaster
        self.gap = forecaster.run_minutes / queue.limits.slots
        self.free = queue.limits.slots - sum(run.state == "running" for run in queue.runs)
        live = [
            run
            for run in queue.runs
            if (run.state == "running" and run.changes)
            or (run.state == "passed" and run.holds and constraints.unlanded(run))
        ]
        forecasts = [
            forecaster.of_started(run, constraints.unlanded(run), i) for i, run in enumerate(live)
        ]
        rows = list(zip(live, forecasts, strict=True))
        rows = in_landing_order(rows, constraints.batch, forecaster.run_minutes)
        self.runs, self.forecasts = [run for run, _ in rows], [forecast for _, forecast in rows]
        soonest = min((f.minutes for f in forecasts if f.minutes), default=forecaster.run_minutes)
        until_free = min(soonest, forecaster.run_minutes)
        delay = constants.DELAY_GAPS * self.gap + constants.DELAY_SHARE * until_free
        # values[i] is the value of the first i runs.
        self.values = [ExpectedValue(forecaster, constraints.batch, queue.limits.slots, delay)]
        for forecast in self.forecasts:
            self.values.append(self.values[-1].plus([forecast]))
        self.search = Search(constraints, forecaster, forecasts, culprits)
        # An ejection waits for these, so they are never cancelled.
        self.solo_runs = {constraints.with_dependencies(change) for change in culprits}

    def steps(self) -> Sequence[Start | Cancel]:
        """Start a missing base, else cancel a useless run, else fill a slot, else replace a run."""
        going = [i for i, run in enumerate(self.runs) if run.state == "running"]
        if self.free >= 0 and (base := missing_base(self.forecasts, self.constraints)):
            if self.free > 0:
                return [self._start(base)]
            if above := [i for i in going if self.forecasts[i].changes > base]:
                return [Cancel(self.runs[above[-1]].id), self._start(base)]

        # A run is reconsidered only after an event, so none is started and cancelled for ever.
        latest = _latest_event(self.queue)
        without = {
            i: self.values[i].plus(self.forecasts[i + 1 :])
            for i in reversed(going)
            if self.forecasts[i].changes not in self.solo_runs
            if self.runs[i].started < latest
            or not (self.runs[i].holds and self.forecasts[i].changes)
        }
        if not without:
            return self._fill()
        weakest = max(without, key=lambda i: without[i].total)
        loss = self.values[-1].total - without[weakest].total
        weak, cancel = self.forecasts[weakest], Cancel(self.runs[weakest].id)
        is_last_valid = len(going) == 1 and weak.valid and weak.changes
        if loss < constants.KEEP_GAIN * self.gap and not is_last_valid:
            return [cancel]
        if self.free != 0 or not self.forecaster.measured:  # below 0 once the slots are lowered
            return self._fill()
        gain, changes = self.search.best(without[weakest], self.forecasts)
        if gain > constants.REPLACE_FACTOR * loss + constants.REPLACE_GAIN * self.gap:
            return [cancel, self._start(changes)]
        return []

    def _fill(self) -> list[Start]:
        """Give each free slot the best new run, while that gains enough."""
        value, starts = self.values[-1], list[Start]()
        while len(starts) < min(self.free, constants.MAX_STARTS):
            going = self.queue.limits.slots - self.free + len(starts)
            share = min(constants.START_GAIN * (going + 1), constants.MAX_START_GAIN)
            threshold = share * value.delay
            if not self.forecaster.measured:  # with nothing known, even a small chance is taken
                threshold /= constants.UNTIMED_START_DIVISOR
            gain, changes = self.search.best(value, self.forecasts)
            if not changes or (going and gain < threshold):
                break
            starts.append(self._start(changes))
            self.forecasts.append(self.forecaster.of_new(changes, len(self.forecasts)))
            value = value.plus(self.forecasts[-1:])
        return starts

    def _start(self, changes: Changes) -> Start:
        return Start(self.constraints.merge_order(changes))


class Search:
    """Finds a good run to add, without trying every set of changes."""

    def __init__(
        self,
        constraints: Constraints,
        forecaster: Forecaster,
        going: Sequence[Forecast],
        excluded: Set[int],
    ) -> None:
        self.constraints, self.forecaster = constraints, forecaster
        in_runs = set[int]().union(*(run.changes for run in going if run.valid))
        others = [change for change in constraints.by_priority if change not in in_runs]
        considered = in_runs.union(others[: constants.MAX_CONSIDERED]) - excluded
        self.order = sorted(
            (change for change in constraints.by_priority if change in considered),
            key=lambda c: (-constraints.priority[c], forecaster.risks[c] / forecaster.weights[c]),
        )
        # A change that was overtaken too often is in every new run, so nothing more passes it.
        oldest = next(iter(constraints.waiting.values()))
        self.overdue: tuple[int, ...] = ()
        if forecaster.history.is_overdue(oldest.since):
            self.overdue = constraints.merge_order(constraints.with_dependencies(oldest.id))[:1]

    def best(self, value: ExpectedValue, going: Sequence[Forecast]) -> tuple[float, Changes]:
        """Find the best new run and its gain: try likely runs, then toggle each suspect."""
        bases = [changes for changes, _ in value.landings]
        tried = {frozenset[int](), *(run.changes for run in going if run.valid)}
        best: tuple[float, Changes] = float("-inf"), frozenset()

        def consider(wanted: Sequence[int]) -> None:
            nonlocal best
            changes = self.constraints.fit([*self.overdue, *wanted], bases)
            if changes not in tried and changes.issuperset(self.overdue):
                tried.add(changes)
                gain = value.gain(self.forecaster.of_new(changes, len(going)))
                if gain > best[0] + 1e-9 * value.delay:  # rounding must not break a tie
                    best = gain, changes

        for wanted in self._likely_runs(bases, value):
            consider(wanted)
        for change in self.order:
            if self.forecaster.risks[change] >= constants.SUSPECT_RISK:
                others = [other for other in self.order if other in best[1] and other != change]
                consider(others if change in best[1] else [change, *others])
        return best

    def _likely_runs(
        self, bases: Sequence[Changes], value: ExpectedValue
    ) -> Iterator[Sequence[int]]:
        """Propose runs: the safe changes, the first few, each suspect, and groups of suspects."""
        order, risks = self.order, self.forecaster.risks
        safe = [change for change in order if risks[change] < constants.SUSPECT_RISK]
        clear = [change for change in order if risks[change] < constants.CLEAR_RISK]
        for base in (frozenset[int](), *bases):  # bets on each run, and one against it
            yield [*base, *safe]
            yield [*base, *clear]
            yield [*base]
            yield [change for change in safe if change not in base]
        for size in range(1, len(order) + 1, 1 + len(order) // constants.MAX_CONSIDERED):
            yield order[:size]
        risky = [change for change in order if risks[change] >= constants.SUSPECT_RISK]
        for suspect in risky[: constants.MAX_CONSIDERED]:
            yield [suspect]
            yield [suspect, *safe]
        for info in value.information:
            suspects = [change for change in info.suspects if change in order]
            safe = [change for change in safe if change not in info.suspects]
            for some in _halves_and_quarters(suspects):
                yield some
                yield [*some, *safe]


def _halves_and_quarters(changes: list[int]) -> Iterator[list[int]]:
    for parts in 2, 4:
        for part in range(parts):
            yield changes[part * len(changes) // parts : (part + 1) * len(changes) // parts]


def _latest_event(queue: Queue) -> float:
    """When a change last arrived, or a job last reported."""
    times = [change.since for change in queue.waiting]
    for run in queue.runs:
        if run.state == "running":
            times += (at for _, at in run.passed)
        elif run.state != "cancelled" and run.ended is not None:
            times.append(run.ended)
    return max(times)
