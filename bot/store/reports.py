"""The queues as they stand, for the CLI and the dashboard. Reports only read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace
from sqlalchemy import ColumnElement, false, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import InstrumentedAttribute

from bot.commands.model import Cancel, Merge
from bot.store import views
from bot.store.queries import place
from bot.store.queue_tables import ACTIVE, Entry, Pause, Queue, Run
from bot.store.tables import Delivery, Repo, Request

UNATTENDED_AFTER = 30  # seconds; a running server starts on due work within one
SET_ASIDE_SHOWN = 86_400  # seconds

Row = TypeVar("Row", Entry, Run, Pause, Request)


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    """The repositories that a report may speak of."""

    private: bool  # whether private ones are among them
    public: bool = True  # with neither kind, it covers nothing
    repo_id: int | None = None

    def covers(self, repo_id: InstrumentedAttribute[int]) -> ColumnElement[bool]:
        # Once the App is uninstalled, a repository can turn private without the bot hearing of it.
        public = select(Repo.id).where(~Repo.private, Repo.active).correlate(None)
        allowed = true() if self.private else repo_id.in_(public) if self.public else false()
        return allowed if self.repo_id is None else allowed & (repo_id == self.repo_id)


async def names(db: AsyncSession, scope: Scope) -> dict[int, str]:
    query = select(Repo.id, Repo.full_name).where(scope.covers(Repo.id))
    return {row.id: row.full_name for row in await db.execute(query)}


async def find(db: AsyncSession, scope: Scope, name: str) -> Scope | None:
    """The scope of one repository. A name that was used again means the one served now."""
    query = select(Repo.id).where(scope.covers(Repo.id), func.lower(Repo.full_name) == name.lower())
    found = await db.scalar(query.order_by(Repo.active.desc(), Repo.id.desc()).limit(1))
    return None if found is None else Scope(private=scope.private, repo_id=found)


async def repositories(db: AsyncSession, scope: Scope, now: float) -> list[views.RepositoryView]:
    """Report on each repository, by name, with its queues and all that holds them up."""
    repos = list(await db.scalars(select(Repo).where(scope.covers(Repo.id))))
    entries = await _by_repository(db, scope, Entry, Entry.state.in_(ACTIVE))
    runs = await _by_repository(db, scope, Run, ~Run.retired & (Run.state != "cancelled"))
    pauses = await _by_repository(db, scope, Pause, Pause.in_force(now))
    pending = await _by_repository(db, scope, Request, Request.outcome.is_(None))
    set_aside, unread = await _set_aside(db, scope, now), await _oldest_unread(db, scope)
    held = select(Queue.repo_id, Queue.branch, Queue.hold).where(scope.covers(Queue.repo_id))
    holds = {(row.repo_id, row.branch): row.hold for row in await db.execute(held)}

    def describe(repo: Repo) -> views.RepositoryView:
        requests = sorted(pending[repo.id], key=lambda request: request.order)
        cancels = {r.number: r.at for r in requests if isinstance(r.command, Cancel)}
        paused = {pause.branch for pause in pauses[repo.id]}
        rows: list[Entry | Run] = [*entries[repo.id], *runs[repo.id]]
        queues = (
            _queue(
                repo,
                branch,
                holds.get((repo.id, branch)),
                [entry for entry in entries[repo.id] if entry.branch == branch],
                [run for run in runs[repo.id] if run.branch == branch],
                cancels,
                paused=bool(paused & {"", branch}),
            )
            for branch in sorted({row.branch for row in rows})
        )
        due = min(filter(None, [unread.get(repo.id), repo.due_at, now]))
        return views.RepositoryView(
            id=repo.id,
            name=repo.full_name,
            private=repo.private,
            active=repo.active,
            trouble=repo.trouble,
            unattended_since=due if repo.active and now - due > UNATTENDED_AFTER else None,
            pauses=tuple(map(_pause_view, pauses[repo.id])),
            pending=tuple(
                views.RequestView(r.number, r.actor.login, _verb(r), r.command, r.at)
                for r in requests
            ),
            set_aside=tuple(set_aside[repo.id]),
            queues=tuple(queues),
        )

    return [describe(repo) for repo in sorted(repos, key=lambda repo: repo.full_name.lower())]


def entry_view(entry: Entry, repository: str) -> views.EntryView:
    return views.EntryView(
        id=entry.id,
        repository=repository,
        number=entry.number,
        title=entry.title,
        branch=entry.branch,
        head=entry.head,
        commander=entry.commander.login,
        priority=entry.priority,
        state=entry.state,
        reason=entry.reason,
        commanded_at=entry.commanded_at,
        ready_at=entry.ready_at,
        ended_at=entry.ended_at,
        landed_as=entry.landed_as,
    )


def run_view(run: Run) -> views.RunView:
    return views.RunView(
        id=run.id,
        purpose=run.purpose,
        numbers=run.numbers,
        commit=run.commit,
        state=run.state,
        started_at=run.started_at,
        ended_at=run.ended_at,
        passed=len(run.passed),
        failed=tuple(check.label for check in run.failed),
    )


def _pause_view(pause: Pause) -> views.PauseView:
    return views.PauseView(pause.branch or None, pause.reason, pause.by, pause.at, pause.until)


def _verb(request: Request) -> str:
    reorders = isinstance(request.command, Merge) and request.operator and not request.actor.id
    return "priority" if reorders else type(request.command).__name__.lower()


def _queue(
    repo: Repo,
    branch: str,
    hold: str | None,
    entries: Iterable[Entry],
    runs: Sequence[Run],
    cancels: dict[int, float],
    *,
    paused: bool,
) -> views.QueueView:
    in_ci = {entry_id for run in runs if run.state == "running" for entry_id in run.entries}

    def describe(entry: Entry, position: int) -> views.EntryView:
        state = "testing" if entry.id in in_ci and entry.state == "queued" else entry.state
        if cancels.get(entry.number, 0) >= entry.commanded_at:
            state = "cancelling"
        return replace(
            entry_view(entry, repo.full_name),
            state=state,
            place=position if entry.state == "queued" else None,
            eta=None if paused or hold else entry.eta,
        )

    listed = (describe(entry, n) for n, entry in enumerate(sorted(entries, key=place), 1))
    shown = sorted(map(run_view, runs), key=lambda run: run.id)
    return views.QueueView(branch, None if paused else hold, tuple(listed), tuple(shown))


async def _by_repository(
    db: AsyncSession, scope: Scope, table: type[Row], wanted: ColumnElement[bool]
) -> dict[int, list[Row]]:
    found = defaultdict(list)
    for row in await db.scalars(select(table).where(wanted, each(scope, table.repo_id))):
        found[row.repo_id].append(row)
    return found


def each(scope: Scope, repo_id: InstrumentedAttribute[int]) -> ColumnElement[bool]:
    """Like `covers`, but it lists the repositories, so that indexes led by `repo_id` are used."""
    return repo_id.in_(select(Repo.id).where(scope.covers(Repo.id)).correlate(None))


async def _set_aside(db: AsyncSession, scope: Scope, now: float) -> dict[int, list[views.SetAside]]:
    found, since = defaultdict(list), now - SET_ASIDE_SHOWN
    webhooks = select(Delivery.repo_id, Delivery.event, Delivery.received_at, Delivery.error).where(
        Delivery.state == "set aside", Delivery.received_at > since, scope.covers(Delivery.repo_id)
    )
    for repo_id, event, at, why in await db.execute(webhooks):
        found[repo_id].append(views.SetAside(f"{event} webhook", None, at, why))
    given_up = (Request.outcome == "set aside") & (Request.at > since)
    for repo_id, requests in (await _by_repository(db, scope, Request, given_up)).items():
        for request in requests:
            what = f"{_verb(request)} command"
            found[repo_id].append(views.SetAside(what, request.number, request.at, None))
    return found


async def _oldest_unread(db: AsyncSession, scope: Scope) -> dict[int, float]:
    query = select(Delivery.repo_id, func.min(Delivery.received_at)).where(
        Delivery.state == "new", scope.covers(Delivery.repo_id)
    )
    return {row[0]: row[1] for row in await db.execute(query.group_by(Delivery.repo_id))}
