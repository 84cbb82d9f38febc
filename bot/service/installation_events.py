"""Webhooks about the App itself, or about a repository that is not yet listed.

A listing can fail, or lag behind the webhooks, so one that it does not explain is kept.
"""

from __future__ import annotations

from dataclasses import dataclass

from sqlalchemy import func, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.github.events import decode_installation_event
from bot.service.deliveries import BATCH
from bot.store.tables import NO_REPOSITORY, Delivery, Repo

UNSERVED = "unserved"  # the state of a delivery that is kept
LISTING_LAG = 600  # seconds for which such a delivery is a reason to list again
WEBHOOK_LAG = 15  # seconds by which a repository may have come before its webhook

_UNKNOWN = Delivery.repo_id.not_in(select(Repo.id))
_WAITING = Delivery.state.in_(["new", UNSERVED])


@dataclass(frozen=True)
class Announcements:
    """What the waiting deliveries say. Times are when they were received."""

    announced: dict[int, float]  # by repository: that the App was given it
    first_heard: dict[int, float]  # by repository: anything at all
    awaited: dict[int, set[int]]  # by delivery: the repositories that it announces

    def served_since(self, repo_id: int, absent_at: float) -> float:
        """From when comments count as commands. A listing last lacked it at `absent_at`."""
        if repo_id not in self.announced:
            return min(absent_at, self.first_heard.get(repo_id, absent_at))
        announced = self.announced[repo_id]
        return min(announced, self.first_heard.get(repo_id, announced)) - WEBHOOK_LAG


async def new_deliveries(db: AsyncSession) -> dict[int, int]:
    """The repository of each delivery that no listing has followed yet."""
    query = select(Delivery.id, Delivery.repo_id).where(Delivery.state == "new", _UNKNOWN)
    return {row.id: row.repo_id for row in await db.execute(query.limit(BATCH))}


async def listing_may_lag(db: AsyncSession, now: float) -> bool:
    recent = (Delivery.state == UNSERVED) & (Delivery.received_at > now - LISTING_LAG)
    return bool(await db.scalar(select(select(Delivery.id).where(recent).exists())))


async def announcements(db: AsyncSession) -> Announcements:
    firsts = select(Delivery.repo_id, func.min(Delivery.received_at)).where(_WAITING, _UNKNOWN)
    first_heard = {row[0]: row[1] for row in await db.execute(firsts.group_by(Delivery.repo_id))}
    heard = Announcements({}, first_heard, {})
    changes = select(Delivery.id, Delivery.payload, Delivery.received_at).where(
        _WAITING, Delivery.repo_id == NO_REPOSITORY
    )
    for row in await db.execute(changes.order_by(Delivery.id)):
        heard.awaited[row.id] = decode_installation_event(row.payload).added
        heard.announced.update(dict.fromkeys(heard.awaited[row.id], row.received_at))
    return heard


async def resolve(db: AsyncSession, followed: list[int], heard: Announcements) -> None:
    """After a listing, release or keep each delivery. `followed` were new before it began."""
    await db.flush()
    change = update(Delivery).execution_options(synchronize_session=False)
    await db.execute(change.where(Delivery.id.in_(followed)).values(state=UNSERVED))
    kept = change.where(Delivery.state == UNSERVED)
    await db.execute(kept.where(~_UNKNOWN).values(state="new"))
    served = set(await db.scalars(select(Repo.id).where(Repo.active)))
    explained = [delivery for delivery, awaited in heard.awaited.items() if awaited <= served]
    await db.execute(kept.where(Delivery.id.in_(explained[:BATCH])).values(state="done"))
