"""Questions that several parts of the bot ask of the database."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.commands.model import Cancel, Merge
from bot.store.queue_tables import ACTIVE, Entry, LandingAttempt, Pause
from bot.store.tables import Mark, Request


async def active_entries(db: AsyncSession, repo_id: int, branch: str | None = None) -> list[Entry]:
    query = select(Entry).where(Entry.state.in_(ACTIVE), Entry.repo_id == repo_id)
    if branch is not None:
        query = query.where(Entry.branch == branch)
    return list(await db.scalars(query.order_by(Entry.id)))


async def latest_entry(db: AsyncSession, repo_id: int, number: int) -> Entry | None:
    """The PR's newest entry, which is its active one if it has any."""
    query = select(Entry).where(Entry.repo_id == repo_id, Entry.number == number)
    return await db.scalar(query.order_by(Entry.id.desc()).limit(1))


async def pending_requests(
    db: AsyncSession, repo_id: int, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Request]:
    """The requests with no outcome yet, in the order of `Request.order`."""
    query = select(Request).where(Request.repo_id == repo_id, Request.outcome.is_(None))
    query = query.order_by(Request.at, Request.source_id.asc().nulls_last(), Request.id)
    return list(await db.scalars(query.where(*conditions).limit(limit)))


def failing_numbers(repo_id: int, since: float) -> Select[int]:
    """The PRs with a pending command that has been failing since then, or for longer."""
    return select(Request.number).where(
        Request.repo_id == repo_id, Request.outcome.is_(None), Request.failing_since <= since
    )


async def contested(db: AsyncSession, repo_id: int, condition: ColumnElement[bool]) -> set[int]:
    """The PRs with a `cancel` or a `merge` that has not been acted on yet."""
    pending = await pending_requests(db, repo_id, condition)
    return {request.number for request in pending if isinstance(request.command, Cancel | Merge)}


async def stuck_commands(db: AsyncSession, repo_id: int) -> dict[int, str]:
    """By PR, why a `cancel` or a `merge` that must come before its landing keeps failing."""
    return {
        request.number: request.retry.failure.cause
        for request in await pending_requests(db, repo_id, Request.retry.is_not(None))
        if isinstance(request.command, Cancel | Merge)
        if request.retry and request.retry.is_worth_telling
    }


async def pauses(db: AsyncSession, repo_id: int, branch: str, now: float) -> Sequence[Pause]:
    query = select(Pause).where(
        Pause.repo_id == repo_id,
        Pause.branch.in_(["", branch]),
        Pause.in_force(now),
    )
    return (await db.scalars(query)).all()


def place(entry: Entry) -> tuple[bool, int, float, int]:
    """The sort key that orders entries as people expect to see a queue."""
    return entry.state != "queued", -entry.priority, entry.ready_at or entry.commanded_at, entry.id


async def may_yet_land(db: AsyncSession, entry: Entry) -> bool:
    """Whether a write that would land it was sent, and its fate is not known."""
    begun = select(LandingAttempt).where(
        LandingAttempt.repo_id == entry.repo_id, LandingAttempt.branch == entry.branch
    )
    return any(entry.id in landing.commits for landing in await db.scalars(begun))


async def mark(db: AsyncSession, name: str) -> Mark:
    """Load a mark, or create it at 0. Only the holder of its duty's lock may ask."""
    found = await db.get(Mark, name)
    if found is None:
        db.add(found := Mark(name=name, at=0))
        await db.commit()
    return found
