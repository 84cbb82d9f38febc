"""Which runs to start, and which to give up."""

from __future__ import annotations

from collections.abc import Sequence, Set

from bot.planner.constraints import Changes, Lineup
from bot.planner.forecast import Forecast
from bot.planner.model import Cancel, Queue, Start
from bot.planner.search import Search
from bot.planner.stacked_runs import in_landing_order, missing_footing
from bot.planner.value import Outlook

# The next opportunity to start a run: so many gaps (a run's length divided by the slots) away,
# plus this much of the time until the next run ends.
DELAY_GAPS, DELAY_UNTIL_FREE = 1.25, 0.45
# A new run must make this much progress for each run that would then be going, up to a limit:
# spare slots are not worth filling with ever remoter hedges.
TO_START, TO_START_AT_MOST = 0.04, 0.75
# It must save this many gaps of waiting to be kept. To take another's slot, it must save so many
# more than so many times what that one does.
TO_KEEP, TO_REPLACE, REPLACE_TIMES = 0.016, 0.97, 1.9

STARTS_AT_ONCE = 4  # more follow when the planner is asked again


class Chooser:
    def __init__(
        self, queue: Queue, lineup: Lineup, forecast: Forecast, convicted: Set[int]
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
        rows = list(zip(live, prospects, strict=True))
        rows = in_landing_order(rows, lineup.batch, forecast.run_minutes)
        self.runs, self.prospects = [run for run, _ in rows], [prospect for _, prospect in rows]
        soonest = min((p.minutes for p in prospects if p.minutes), default=forecast.run_minutes)
        delay = DELAY_GAPS * self.gap + DELAY_UNTIL_FREE * min(soonest, forecast.run_minutes)
        # outlooks[i] holds the first i runs.
        self.outlooks = [Outlook(forecast, lineup.batch, queue.limits.slots, delay)]
        for prospect in self.prospects:
            self.outlooks.append(self.outlooks[-1].plus([prospect]))
        self.search = Search(lineup, forecast, prospects, convicted)
        self.trials = {lineup.needs(change) for change in convicted}  # a proof waits for these

    def steps(self) -> Sequence[Start | Cancel]:
        """Mend a stack, else drop a useless run, else fill a free slot, else replace a weak run."""
        going = [i for i, run in enumerate(self.runs) if run.state == "running"]
        if self.free >= 0 and (footing := missing_footing(self.prospects, self.lineup)):
            if self.free > 0:
                return [self._start(footing)]
            if above := [i for i in going if self.prospects[i].changes > footing]:
                return [Cancel(self.runs[above[-1]].id), self._start(footing)]

        # Only news is a reason to think again, so no run is started and dropped without end.
        news = _latest_news(self.queue)
        without = {
            i: self.outlooks[i].plus(self.prospects[i + 1 :])
            for i in reversed(going)
            if self.prospects[i].changes not in self.trials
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
        if self.free != 0 or not self.forecast.measured:  # below 0 once the slots are lowered
            return self._fill()
        gain, changes = self.search.best(without[weakest], self.prospects)
        if gain > REPLACE_TIMES * loss + TO_REPLACE * self.gap:
            return [cancel, self._start(changes)]
        return []

    def _fill(self) -> list[Start]:
        outlook, starts = self.outlooks[-1], list[Start]()
        while len(starts) < min(self.free, STARTS_AT_ONCE):
            going = self.queue.limits.slots - self.free + len(starts)
            least = min(TO_START * (going + 1), TO_START_AT_MOST) * outlook.delay
            if not self.forecast.measured:  # with nothing known, even a small chance is taken
                least /= 10
            gain, changes = self.search.best(outlook, self.prospects)
            if not changes or (going and gain < least):
                break
            starts.append(self._start(changes))
            self.prospects.append(self.forecast.of_new(changes, len(self.prospects)))
            outlook = outlook.plus(self.prospects[-1:])
        return starts

    def _start(self, changes: Changes) -> Start:
        return Start(self.lineup.in_order(changes))


def _latest_news(queue: Queue) -> float:
    """When a change last arrived, or a job last reported."""
    times = [change.since for change in queue.waiting]
    for run in queue.runs:
        if run.state == "running":
            times += (at for _, at in run.passed)
        elif run.state != "cancelled" and run.ended is not None:
            times.append(run.ended)
    return max(times)
