"""A queue worked by hand. It takes the planner's steps as the bot does, and checks each one."""

from dataclasses import replace

import msgspec

from bot.planner.history import RECENT_RUNS, History, record
from bot.planner.model import Cancel, Change, Eject, Land, Limits, Queue, Run, Start
from bot.planner.partners import partners
from bot.planner.plan import plan


class Desk:
    """Changes are named by words. `fails(tree)` gives the jobs that fail on a set of them."""

    def __init__(self, slots=4, batch=None, jobs=("test",), fails=lambda tree: (), minutes=30):
        self.limits = Limits(slots, batch)
        self.jobs, self.fails, self.minutes = jobs, fails, minutes
        self.history = History()
        self.now, self.tick = 1000.0, minutes / 1e5  # a tick is how long a step takes
        self.names, self.waiting, self.runs, self.trees = [], {}, [], []
        self.trunk, self.moves, self.outside_push, self.landed_at = frozenset(), 0, 0, {}
        self.landings, self.ejected, self.dropped = [], {}, set()
        self.blamed = {}  # by ejected change: its possible partners, and if a clash is proven
        self.aside, self.alone = {}, set()
        self.plan = None

    # What people do

    def add(self, *names, priority=0, after=(), conflicts=()):
        for name in names:
            new = len(self.names)
            self.names.append(name)
            rivals = self.ids(conflicts)
            self.waiting[new] = Change(new, self.now, priority, self.ids(after), rivals)
            for rival in rivals:
                other = self.waiting[rival]
                self.waiting[rival] = replace(other, conflicts=other.conflicts | {new})
            self.now += 10 * self.tick

    def withdraw(self, name):
        self.dropped.add(name)
        self._leave(self.names.index(name))

    def step_aside(self, name):
        """As when a PR's own checks are rerun. It comes back with the same id."""
        change = self.waiting[self.names.index(name)]
        has_above = any(change.id in other.after for other in self.waiting.values())
        if not (change.after or change.conflicts or has_above):
            self.aside[change.id] = self.waiting.pop(change.id)

    def come_back(self):
        self.waiting = dict(sorted((self.waiting | self.aside).items()))
        self.aside = {}

    def push(self, name):
        self.trunk |= {name}
        self.outside_push = self.moves = self.moves + 1

    # What CI does

    def report(self, run, job, passes):
        run = self.runs[run.id]
        if not passes:
            run = replace(run, state="failed", ended=self.now, failed=(job,))
        else:
            run = replace(run, passed=(*run.passed, (job, self.now)))
            if len(run.passed) == len(self.jobs):
                run = replace(run, state="passed", ended=self.now)
        self.runs[run.id] = run

    def next_job(self, run, flake=False):
        job = self.jobs[len(self.runs[run.id].passed)]
        self.report(run, job, not flake and job not in self.fails(self.trees[run.id]))

    def finish(self, run, flake=False):
        while self.runs[run.id].state == "running":
            self.next_job(run, flake)

    def round(self):
        """One run's length passes, and all that was running reports."""
        self.decide()
        self.now += self.minutes
        for run in self.running:
            self.finish(run)
        self.decide()

    def work(self, rounds=60):
        """Until nothing runs. Gives the number of rounds."""
        for done in range(rounds):
            self.decide()
            if not self.running:
                return done
            self.round()
        raise AssertionError(f"still running: {self.testing}")

    def learn(self, changes=10):
        for number in range(changes):
            self.add(f"earlier {number}")
            self.work()
        self.landings.clear()

    # What can be seen

    @property
    def running(self):
        return [run for run in self.runs if run.state == "running"]

    @property
    def testing(self):
        return [self.named(run.changes) for run in self.running]

    @property
    def landed(self):
        return [name for landing in self.landings for name in landing]

    def run_of(self, *names):
        return next(run for run in self.running if self.named(run.changes) == list(names))

    def named(self, changes):
        return [self.names[change] for change in changes if change in self.waiting]

    def ids(self, names):
        return frozenset(self.names.index(name) for name in names) & self.waiting.keys()

    def queue(self):
        shown = [
            replace(run, holds=self._holds(run))
            for run in self.runs
            if run.id >= len(self.runs) - RECENT_RUNS
            or run.state == "running"
            or self.waiting.keys() & run.changes
        ]
        held = {change for run in shown for change in run.changes}
        landed_at = {change: at for change, at in self.landed_at.items() if change in held}
        ids, alone = frozenset(self.waiting), self.ids(self.alone)
        waiting = tuple(
            replace(
                change,
                after=change.after & ids,
                conflicts=(ids if change.id in alone else alone | change.conflicts & ids)
                - {change.id},
            )
            for change in self.waiting.values()
        )
        return Queue(
            self.now, self.limits, waiting, tuple(shown), self.moves, landed_at, self.outside_push
        )

    # The bot's side

    def decide(self):
        for _ in range(200):
            queue = self.queue()
            self.plan = plan(queue, self.history)
            if not self.plan.steps:
                stalled = self.waiting and not self.running and self.plan.wake_at is None
                assert not stalled or self.plan.red_trunk  # which a push or a fix ends
                assert self.plan.wake_at is None or self.plan.wake_at > self.now
                return
            for step in self.plan.steps:
                self._take(step)
                if isinstance(step, Land | Eject):
                    stored = msgspec.json.encode(record(self.history, queue, step))
                    self.history = msgspec.json.decode(stored, type=History)
            self.now += self.tick
        raise AssertionError(f"the planner never comes to rest: {self.plan}")

    def _take(self, step):
        match step:
            case Start(changes):
                assert len(self.running) < self.limits.slots
                assert len(set(changes)) == len(changes)
                assert len(changes) < 2 or self.alone.isdisjoint(self.named(changes))
                for place, change in enumerate(changes):
                    assert self.waiting[change].after & self.waiting.keys() <= set(changes[:place])
                    assert not self.waiting[change].conflicts & set(changes)
                self.runs.append(Run(len(self.runs), changes, self.now, self.moves, True))
                self.trees.append(self.trunk.union(self.named(changes)))
            case Cancel(run):
                assert self.runs[run].state == "running"
                self.runs[run] = replace(self.runs[run], state="cancelled", ended=self.now)
            case Land(run):
                self._land(self.runs[run])
            case Eject(change, job, evidence):
                assert len(set(evidence)) > 1
                for run in evidence:
                    assert change in self.runs[run].changes and job in self.runs[run].failed
                assert any(
                    job in dict(run.passed) and change not in run.changes
                    for run in self.runs
                    if run.trunk == self.moves or self._holds(run)
                )
                self.ejected[self.names[change]] = step
                found = partners(self.queue(), self.history, step, self.landed_at)
                others = [self.names[other] for other in found.changes]
                self.blamed[self.names[change]] = others, found.proven
                self._leave(change)

    def _land(self, run):
        names = self.named(run.changes)
        assert run.state == "passed"
        assert self.trunk.union(names) == self.trees[run.id]
        assert 0 < len(names) <= (self.limits.batch or len(names))
        self.trunk, self.moves = self.trees[run.id], self.moves + 1
        self.landings.append(names)
        for change in [self.waiting.pop(change) for change in self.ids(names)]:
            self.landed_at[change.id] = self.moves
            for rival in change.conflicts:
                if rival in self.waiting:
                    self.withdraw(self.names[rival])

    def _leave(self, change):
        del self.waiting[change]
        for above in [other.id for other in self.waiting.values() if change in other.after]:
            if above in self.waiting:
                self.withdraw(self.names[above])

    def _holds(self, run):
        names = self.named(run.changes)
        may_share = len(names) < 2 or self.alone.isdisjoint(names)
        return may_share and self.trunk.union(names) == self.trees[run.id]


def together(*names, job="test"):
    """A job that fails on any tree with all of these."""
    return lambda tree: [job] if tree.issuperset(names) else []


def unless(fix, job="test"):
    return lambda tree: [] if fix in tree else [job]
