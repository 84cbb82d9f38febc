"""One queue's stored state, loaded for a step."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlalchemy import or_, select

from bot import lookups
from bot.config.model import Config
from bot.gate.verdict import MergePlan
from bot.lookups.cached_checks import load_cached_checks
from bot.planner.history import RECENT_RUNS
from bot.step.context import StepContext
from bot.store.queries import active_entries, place
from bot.store.queue_tables import Entry, Queue, Run

MAX_RUNS = 500


@dataclass
class QueueState:
    ctx: StepContext
    row: Queue
    loaded: lookups.LoadedConfig
    entries: dict[int, Entry]  # the active ones, and any other that one of `runs` holds
    runs: list[Run]
    just_read: set[int] = field(default_factory=set)  # runs whose checks this step read from GitHub

    @property
    def branch(self) -> str:
        return self.row.branch

    @property
    def config(self) -> Config:
        return self.loaded.config

    @property
    def active(self) -> list[Entry]:
        return sorted((e for e in self.entries.values() if e.is_active), key=place)

    @property
    def queued(self) -> list[Entry]:
        return [entry for entry in self.active if entry.state == "queued"]

    @property
    def testable(self) -> list[Entry]:
        return [entry for entry in self.active if entry.is_testable]

    @property
    def running(self) -> list[Run]:
        return [run for run in self.runs if run.state == "running"]

    @property
    def probes(self) -> list[Run]:
        """The runs of the trunk alone."""
        return [run for run in self.runs if not run.numbers]

    async def config_is_current(self) -> bool:
        return (await lookups.config(self.ctx)).digest == self.loaded.digest

    def beneath(self, entry: Entry) -> list[Entry]:
        """The entries of its stack that must land first, bottom first."""
        lower = self.entries.get(entry.below or 0)
        return [*self.beneath(lower), lower] if lower and lower.is_active else []

    def unlanded(self, run: Run) -> list[Entry]:
        return [self.entries[i] for i in run.entries if self.entries[i].state != "landed"]

    def is_valid(self, run: Run) -> bool:
        """Whether landing the run now would give the trunk the tree that it tested."""
        left = self.unlanded(run)
        if len(left) > 1 and any(entry.alone for entry in left):
            return False
        return run.valid_on == self.row.tip and all(entry.is_testable for entry in left)


def merge_plan_of(entry: Entry) -> MergePlan:
    assert entry.merge_plan, "the gate sets the terms before an entry is queued"
    return entry.merge_plan


def _still_matters(run: Run, row: Queue, active: dict[int, Entry]) -> bool:
    tested_this_trunk = not run.numbers and run.trunk_move == row.moves
    return not run.retired or tested_this_trunk or not active.keys().isdisjoint(run.entries)


async def load_queue(ctx: StepContext, branch: str, config_commit: str | None = None) -> QueueState:
    db, repo_id = ctx.db, ctx.repo.id
    loaded = await lookups.config(ctx, config_commit)
    row = await db.get(Queue, (repo_id, branch))
    if row is None:
        db.add(row := Queue(repo_id=repo_id, branch=branch, config_digest=loaded.digest))
        await db.commit()
    entries = {entry.id: entry for entry in await active_entries(db, repo_id, branch)}

    here = select(Run).where(Run.repo_id == repo_id, Run.branch == branch).order_by(Run.id.desc())
    runs = list(await db.scalars(here.limit(RECENT_RUNS)))
    oldest = min((entry.commanded_at for entry in entries.values()), default=ctx.now())
    if len(runs) == RECENT_RUNS:
        older = here.where(Run.id < runs[-1].id, or_(~Run.retired, Run.started_at >= oldest))
        found = await db.scalars(older.limit(MAX_RUNS))
        runs += [run for run in found if _still_matters(run, row, entries)]

    if ended := {i for run in runs for i in run.entries} - entries.keys():
        entries |= {e.id: e for e in await db.scalars(select(Entry).where(Entry.id.in_(ended)))}
    await load_cached_checks(ctx, [run.commit for run in runs if run.state == "running"])
    return QueueState(ctx, row, loaded, entries, runs[::-1])
