"""What the scheduler asks of the database. It asks often, so the statements are built once."""

from __future__ import annotations

from typing import NamedTuple

from sqlalchemy import BindParameter, bindparam, literal, select, union
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from bot.store.replica_tables import Removal
from bot.store.tables import Delivery, OutboxComment, Repo, Task


class RepoStatus(NamedTuple):
    full_name: str
    swept_at: float
    has_neighbours: bool  # it shares its installation's limits
    is_removed: bool


_NOW: BindParameter[float] = bindparam("now")
_REPO: BindParameter[int] = bindparam("repo_id")
_other = aliased(Repo)
_served = select(Repo.id).where(Repo.active)
_jobs = union(
    select(Delivery.repo_id, literal("merge")).where(Delivery.state == "new"),
    select(Delivery.repo_id, literal("housekeeping")).where(
        Delivery.state == "absorbed", Delivery.repo_id.in_(_served)
    ),
    select(Repo.id, literal("merge")).where(Repo.due_at <= _NOW),
    *(
        select(table.repo_id, table.lane).where(
            table.lane.in_(["merge", "housekeeping"]),
            table.due_at <= _NOW,
            table.repo_id.in_(_served),
        )
        for table in (OutboxComment, Task)
    ),
).subquery()
_DUE = select(_jobs, select(Repo.id).where(Repo.id == _jobs.c[0]).exists())
_DUE_IN_ONE = _DUE.where(_jobs.c[0] == _REPO)
_STATUS = select(
    Repo.full_name,
    Repo.swept_at,
    select(_other.id)
    .where(_other.active, _other.installation_id == Repo.installation_id, _other.id != Repo.id)
    .exists(),
    select(Removal.repo_id).where(Removal.repo_id == Repo.id).exists(),
).where(Repo.id == _REPO)


async def due_cycles(
    db: AsyncSession, now: float, repo_id: int | None = None
) -> set[tuple[int, str, bool]]:
    """Each repository and lane with work due, and whether the bot knows that repository."""
    query = _DUE if repo_id is None else _DUE_IN_ONE
    rows = await db.execute(query, {"now": now, "repo_id": repo_id})
    return {(row[0], row[1], row[2]) for row in rows}


async def repo_status(db: AsyncSession, repo_id: int) -> RepoStatus:
    return RepoStatus(*(await db.execute(_STATUS, {"repo_id": repo_id})).one())
