"""Reports on the past: one PR's story, finished merges, and the audit trail."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.store import views
from bot.store.queries import latest_entry
from bot.store.queue_tables import Entry, Run
from bot.store.reports import Scope, each, entry_view, names, repositories, run_view
from bot.store.tables import Audit, Repo

MAX_EVENTS = 200
CLOCK_SLACK = 600  # seconds; a command bears GitHub's time, and a run the server's
UNMET = {"merge refused": "refused", "merge set aside": "set aside"}


async def pull(
    db: AsyncSession, scope: Scope, number: int, now: float, limit: int = MAX_EVENTS
) -> views.PullView:
    """Report on a PR, with its newest `limit` events. `scope` is from `reports.find`."""
    (repo,) = await repositories(db, scope, now)
    events = (await audit(db, scope, limit, number))[::-1]
    stored = await latest_entry(db, repo.id, number)
    queue, entry = next(
        ((q, e) for q in repo.queues for e in q.entries if e.number == number),
        (None, entry_view(stored, repo.name) if stored else None),
    )
    repo = replace(
        repo,
        pauses=tuple(p for p in repo.pauses if not entry or p.branch in (None, entry.branch)),
        pending=tuple(request for request in repo.pending if request.number == number),
        set_aside=tuple(item for item in repo.set_aside if item.number in (None, number)),
        queues=(),
    )
    state, reason = _standing(entry, repo.pending, events)
    runs = await _runs_of(db, stored) if stored else ()
    hold = queue.hold if queue else None
    return views.PullView(number, state, reason, entry, hold, repo, runs, tuple(events))


async def history(db: AsyncSession, scope: Scope, limit: int) -> list[views.EntryView]:
    """Merges that have ended, newest first."""
    ended = select(Entry).where(each(scope, Entry.repo_id), Entry.ended_at.is_not(None))
    rows = list(await db.scalars(ended.order_by(Entry.ended_at.desc()).limit(limit)))
    name_of = await names(db, scope)
    rows.sort(key=lambda row: (row.ended_at, row.id), reverse=True)
    return [entry_view(row, name_of[row.repo_id]) for row in rows if row.repo_id in name_of]


async def audit(
    db: AsyncSession, scope: Scope, limit: int, number: int | None = None
) -> list[views.AuditView]:
    """Audit rows, newest first."""
    name = select(Repo.full_name).where(Repo.id == Audit.repo_id).scalar_subquery()
    query = select(Audit, name).where(scope.covers(Audit.repo_id))
    if number is not None:
        query = query.where(Audit.number == number)
    return [
        views.AuditView(a.id, a.at, where or "", a.number, a.actor, a.action, a.commit, a.detail)
        for a, where in await db.execute(query.order_by(Audit.id.desc()).limit(limit))
    ]


def _standing(
    entry: views.EntryView | None,
    pending: Sequence[views.RequestView],
    events: Sequence[views.AuditView],
) -> tuple[str, str]:
    if entry and (entry.ended_at is None or entry.state == "landed"):
        return entry.state, entry.reason
    if any(request.verb == "merge" for request in pending):
        return "pending", "Its merge command is stored, and has not been judged yet."
    last = next((event for event in events[::-1] if event.action.startswith("merge ")), None)
    if last and last.action in UNMET and (entry is None or last.at >= (entry.ended_at or 0)):
        return UNMET[last.action], last.detail
    if entry:
        return entry.state, entry.reason
    return "not queued", "No merge command for it has reached the bot."


async def _runs_of(db: AsyncSession, entry: Entry) -> tuple[views.RunView, ...]:
    during = select(Run.id, Run.entries).where(
        Run.repo_id == entry.repo_id,
        Run.branch == entry.branch,
        Run.id > await last_run_before(db, entry.commanded_at - CLOCK_SLACK),
    )
    if entry.ended_at is not None:
        during = during.where(Run.started_at <= entry.ended_at)
    ids = [row.id for row in await db.execute(during) if entry.id in row.entries]
    return tuple(
        map(run_view, await db.scalars(select(Run).where(Run.id.in_(ids)).order_by(Run.id)))
    )


async def last_run_before(db: AsyncSession, moment: float) -> int:
    """The id of the last run before the moment. Ids grow with time, so few rows are read."""
    earlier = select(Run.id).where(Run.started_at < moment)
    return await db.scalar(earlier.order_by(Run.id.desc()).limit(1)) or 0
