"""Which changes may share a run, and in what order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bot.planner.model import Queue, Run

Changes = frozenset[int]


class Lineup:
    def __init__(self, queue: Queue) -> None:
        self.waiting = {change.id: change for change in queue.waiting}
        self.batch = queue.limits.batch or len(self.waiting)
        self._ids = frozenset(self.waiting)
        self._unconstrained = not any(c.after or c.conflicts for c in queue.waiting)
        self._needs: dict[int, Changes] = {}
        # A change is as urgent as the most urgent one that waits for it.
        self.priority = {change.id: change.priority for change in queue.waiting}
        for change in queue.waiting:
            for lower in self.needs(change.id) if change.after else ():
                self.priority[lower] = max(self.priority[lower], change.priority)
        self.by_priority = sorted(self.waiting, key=lambda change: -self.priority[change])

    def unlanded(self, run: Run) -> Changes:
        return self._ids.intersection(run.changes)

    def needs(self, change: int) -> Changes:
        """The change and all that must land no later than it."""
        if change not in self._needs:
            found, todo = {change}, [change]
            while todo:
                lower = (self.waiting[todo.pop()].after & self._ids) - found
                found |= lower
                todo += lower
            self._needs[change] = frozenset(found)
        return self._needs[change]

    def fit(self, wanted: Sequence[int], bases: Iterable[Changes] = ()) -> Changes:
        """As many of these as one run can land, the first ones first.

        It may hold more than a batch by standing on one of `bases`: runs that will land before it.
        """
        everything = frozenset(wanted)
        if self._unconstrained and len(everything) <= self.batch:
            return everything
        chosen = set(max(filter(everything.issuperset, bases), key=len, default=()))
        most = len(chosen) + self.batch
        barred = set[int]().union(*(self.waiting[change].conflicts for change in chosen))
        for change in wanted:
            if len(chosen) == most:
                break
            more = self.needs(change) - chosen
            rivals = set[int]().union(*(self.waiting[other].conflicts for other in more))
            agree = (
                barred.isdisjoint(more) and rivals.isdisjoint(more) and rivals.isdisjoint(chosen)
            )
            if agree and len(chosen) + len(more) <= most:
                chosen |= more
                barred |= rivals
        return frozenset(chosen)

    def in_order(self, changes: Changes) -> tuple[int, ...]:
        """The order of merging: what others need, then by priority and age."""

        def place(change: int) -> tuple[float, ...]:
            since = self.waiting[change].since
            return len(self.needs(change)), -self.priority[change], since, change

        return tuple(sorted(changes, key=place))
