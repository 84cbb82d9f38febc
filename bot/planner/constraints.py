"""Which changes may share a run, and in what order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bot.planner.model import Queue, Run

Changes = frozenset[int]


class Constraints:
    """The waiting changes, with their dependencies, conflicts, priorities and batch limit."""

    def __init__(self, queue: Queue) -> None:
        self.waiting = {change.id: change for change in queue.waiting}
        self.batch = queue.limits.batch or len(self.waiting)
        self._ids = frozenset(self.waiting)
        self._unconstrained = not any(c.after or c.conflicts for c in queue.waiting)
        self._closures: dict[int, Changes] = {}
        # A change is as urgent as the limit urgent one that waits for it.
        self.priority = {change.id: change.priority for change in queue.waiting}
        for change in queue.waiting:
            for lower in self.with_dependencies(change.id) if change.after else ():
                self.priority[lower] = max(self.priority[lower], change.priority)
        self.by_priority = sorted(self.waiting, key=lambda change: -self.priority[change])

    def unlanded(self, run: Run) -> Changes:
        """The run's changes that are still waiting."""
        return self._ids.intersection(run.changes)

    def with_dependencies(self, change: int) -> Changes:
        """The change and all that must land no later than it."""
        if change not in self._closures:
            found, todo = {change}, [change]
            while todo:
                lower = (self.waiting[todo.pop()].after & self._ids) - found
                found |= lower
                todo += lower
            self._closures[change] = frozenset(found)
        return self._closures[change]

    def fit(self, wanted: Sequence[int], bases: Iterable[Changes] = ()) -> Changes:
        """Choose as many of these as one run can land, preferring the first.

        The run may exceed a batch by including one of `bases`: runs that will land before it.
        """
        everything = frozenset(wanted)
        if self._unconstrained and len(everything) <= self.batch:
            return everything
        chosen = set(max(filter(everything.issuperset, bases), key=len, default=()))
        limit = len(chosen) + self.batch
        excluded = set[int]().union(*(self.waiting[change].conflicts for change in chosen))
        for change in wanted:
            if len(chosen) == limit:
                break
            more = self.with_dependencies(change) - chosen
            conflicts = set[int]().union(*(self.waiting[other].conflicts for other in more))
            compatible = (
                excluded.isdisjoint(more)
                and conflicts.isdisjoint(more)
                and conflicts.isdisjoint(chosen)
            )
            if compatible and len(chosen) + len(more) <= limit:
                chosen |= more
                excluded |= conflicts
        return frozenset(chosen)

    def merge_order(self, changes: Changes) -> tuple[int, ...]:
        """Sort for merging: what others need, then by priority and age."""

        def rank(change: int) -> tuple[float, ...]:
            since = self.waiting[change].since
            return len(self.with_dependencies(change)), -self.priority[change], since, change

        return tuple(sorted(changes, key=rank))
