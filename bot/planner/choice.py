"""Which runs to start, and which to give up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from bot.planner.forecast import Forecast, Prospect
from bot.planner.lineup import Changes, Lineup
from bot.planner.model import Cancel, Queue, Run, Start
from bot.planner.outlook import Outlook
from bot.planner.worlds import chance

# The next opportunity to start a run: so many gaps (a run's length divided by the slots) away,
# plus this much of the time until the next run ends.
DELAY_GAPS, DELAY_UNTIL_FREE = 1.25, 0.45
# A run must save this many gaps of waiting to be started, or to be kept. To take another's slot,
# it must save so many more than so many times what that one does.
TO_START, TO_KEEP, TO_REPLACE, REPLACE_TIMES = 0.15, 0.016, 0.97, 1.9

SAFE, CLEAR = 0.125, 0.02  # risks below which a change is no suspect, and is as good as proven
IN_VIEW = 64  # changes that are considered for a new run, besides those in runs already
STARTS_AT_ONCE = 4  # more follow when the planner is asked again


class Chooser:
    def __init__(
        self, queue: Queue, lineup: Lineup, forecast: Forecast, left_out: Set[int]
    ) -> None:
        self.queue, self.lineup, self.forecast = queue, lineup, forecast
        self.gap = forecast.run_minutes / queue.limits.slots
        self.free = queue.limits.slots - sum(run.state == "running" for run in queue.runs)
        live = [
            run
            for run in queue.runs
            if (run.state == "running" and run.changes)
            or (run.state == "passed" and run.holds and lineup.unlanded(run))
        ]
        prospects = [forecast.of(run, lineup.unlanded(run), i) for i, run in enumerate(live)]
        self.runs, self.prospects = self._by_end(list(zip(live, prospects, strict=True)))
        soonest = min((p.minutes for p in prospects if p.minutes), default=forecast.run_minutes)
        delay = DELAY_GAPS * self.gap + DELAY_UNTIL_FREE * min(soonest, forecast.run_minutes)
        # outlooks[i] holds the first i runs.
        self.outlooks = [Outlook(forecast, lineup.batch, queue.limits.slots, delay)]
        for prospect in self.prospects:
            self.outlooks.append(self.outlooks[-1].plus([prospect]))

        in_runs = set[int]().union(*(p.changes for p in prospects if p.holds))
        in_view = in_runs.union([c for c in lineup.by_priority if c not in in_runs][:IN_VIEW])
        self.order = sorted(
            (
                change
                for change in lineup.by_priority
                if change in in_view and change not in left_out
            ),
            key=lambda c: (-lineup.priority[c], forecast.risks[c] / forecast.weights[c]),
        )
        # A change that was overtaken too often is in every new run, so nothing more passes it.
        overdue = [c.id for c in queue.waiting[:1] if forecast.history.is_overdue(c.since)]
        self.overdue = [lineup.in_order(lineup.needs(change))[0] for change in overdue]

    def steps(self) -> Sequence[Start | Cancel]:
        going = [i for i, run in enumerate(self.runs) if run.state == "running"]
        if footing := self._missing_footing():
            if self.free > 0:
                return [self._start(footing)]
            if above := [i for i in going if self.prospects[i].changes > footing]:
                return [Cancel(self.runs[above[-1]].id), self._start(footing)]

        # Only news is a reason to think again, so no run is started and dropped without end.
        news = _latest_news(self.queue)
        without = {
            i: self.outlooks[i].plus(self.prospects[i + 1 :])
            for i in reversed(going)
            if self.runs[i].started < news or not (self.runs[i].holds and self.prospects[i].changes)
        }
        if not without:
            return self._fill()
        weakest = max(without, key=lambda i: without[i].worth)
        loss = self.outlooks[-1].worth - without[weakest].worth
        weak, cancel = self.prospects[weakest], Cancel(self.runs[weakest].id)
        is_only_hope = len(going) == 1 and weak.holds and weak.changes
        if loss < TO_KEEP * self.gap and not is_only_hope:
            return [cancel]
        if self.free > 0 or not self.forecast.measured:
            return self._fill()
        gain, changes = self._best(without[weakest])
        if gain > REPLACE_TIMES * loss + TO_REPLACE * self.gap:
            return [cancel, self._start(changes)]
        return []

    def _fill(self) -> list[Start]:
        outlook, starts = self.outlooks[-1], list[Start]()
        # Until something is known of the repository, a spare slot is spent on any small chance.
        least = (TO_START if self.forecast.measured else 2 * TO_KEEP) * self.gap
        while len(starts) < min(self.free, STARTS_AT_ONCE):
            gain, changes = self._best(outlook)
            is_idle = not starts and self.free == self.queue.limits.slots
            if not changes or (gain < least and not is_idle):
                break
            starts.append(self._start(changes))
            self.prospects.append(self.forecast.of_new(changes, len(self.prospects)))
            outlook = outlook.plus(self.prospects[-1:])
        return starts

    def _start(self, changes: Changes) -> Start:
        return Start(self.lineup.in_order(changes))

    def _best(self, outlook: Outlook) -> tuple[float, Changes]:
        """The best of some likely runs, improved by adding or removing one suspect at a time."""
        bases = [changes for changes, _ in outlook.landings]
        tried = {frozenset[int](), *(p.changes for p in self.prospects if p.holds)}
        best: tuple[float, Changes] = float("-inf"), frozenset()

        def consider(wanted: Sequence[int]) -> None:
            nonlocal best
            changes = self.lineup.fit([*self.overdue, *wanted], bases)
            if changes not in tried and changes.issuperset(self.overdue):
                tried.add(changes)
                gain = outlook.gain(self.forecast.of_new(changes, len(self.prospects)))
                if gain > best[0] + 1e-9 * self.gap:
                    best = gain, changes

        for wanted in self._likely_runs(bases):
            consider(wanted)
        for change in self.order:
            if self.forecast.risks[change] > 0.1:
                others = [other for other in self.order if other in best[1] and other != change]
                consider(others if change in best[1] else [change, *others])
        return best

    def _likely_runs(self, bases: Sequence[Changes]) -> Iterator[Sequence[int]]:
        order, risks = self.order, self.forecast.risks
        safe = [change for change in order if risks[change] < SAFE]
        clear = [change for change in order if risks[change] < CLEAR]
        for base in (frozenset[int](), *bases):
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
            for parts in 2, 4:
                for part in range(parts):
                    some = suspects[
                        part * len(suspects) // parts : (part + 1) * len(suspects) // parts
                    ]
                    yield some
                    yield [*some, *safe]

    def _by_end(self, rows: list[tuple[Run, Prospect]]) -> tuple[list[Run], list[Prospect]]:
        """Soonest first. A run of more than a batch cannot end before the one that it stands on."""
        batch, timed = self.lineup.batch, list[tuple[Run, Prospect]]()
        for run, it in sorted(rows, key=lambda row: len(row[1].changes)):
            if len(it.changes) > batch:
                below = [p.minutes for _, p in timed if p.holds and self._carries(p.changes, it)]
                it = replace(it, minutes=max(it.minutes, min(below, default=0)))
            timed.append((run, it))

        def end(row: tuple[Run, Prospect]) -> tuple[float, int, int]:
            landings = -(-len(row[1].changes) // batch)
            return min(row[1].minutes, self.forecast.run_minutes), landings, row[0].id

        timed.sort(key=end)
        return [run for run, _ in timed], [prospect for _, prospect in timed]

    def _carries(self, lower: Changes, upper: Prospect) -> bool:
        return lower < upper.changes and len(upper.changes) - len(lower) <= self.lineup.batch

    def _missing_footing(self) -> Changes | None:
        """The run that a sound one needs under it, because it holds more than a batch."""
        footings = [frozenset[int]()]
        for it in sorted(self.prospects, key=lambda prospect: len(prospect.changes)):
            if it.holds and any(self._carries(lower, it) for lower in footings):
                footings.append(it.changes)
            elif it.holds and it.changes and chance(it.green) > 0.5:
                footing = self.lineup.fit(self.lineup.in_order(it.changes), footings)
                if footing and all(footing != p.changes for p in self.prospects if p.holds):
                    return footing
        return None


def _latest_news(queue: Queue) -> float:
    """When a change last arrived, or a job last reported."""
    times = [change.since for change in queue.waiting]
    for run in queue.runs:
        if run.state == "running":
            times += (at for _, at in run.passed)
        elif run.state != "cancelled" and run.ended is not None:
            times.append(run.ended)
    return max(times)
