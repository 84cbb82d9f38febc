"""Keeps the list of repositories true as they are added, moved, suspended and removed."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import structlog
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.facts import Repository
from bot.github.app import Installed
from bot.github.errors import Refused, Unavailable
from bot.service.deliveries import SWEEP
from bot.store.inbox import nudge
from bot.store.queue_tables import ACTIVE, Entry
from bot.store.replica_tables import Removal
from bot.store.tables import Mark, Repo
from bot.work.context import Services

LISTED = "repositories listed"
UNLISTED = "unlisted installation "  # and its id; such a mark holds the time of its last listing
log = structlog.get_logger()


@dataclass
class _Listing:
    served: list[tuple[Installed, Repository]] = field(default_factory=list)
    suspended: set[int] = field(default_factory=set)
    unlisted: set[int] = field(default_factory=set)


async def unlisted_marks(db: AsyncSession) -> dict[int, Mark]:
    marks = await db.scalars(select(Mark).where(Mark.name.startswith(UNLISTED)))
    return {int(mark.name.removeprefix(UNLISTED)): mark for mark in marks}


async def list_repositories(services: Services, db: AsyncSession, heard_at: float) -> None:
    """`heard_at` is when a webhook first told of a change, or 0 if none did."""
    now, listed = services.clock(), await db.get_one(Mark, LISTED)
    listing = await _ask_github(services)
    owed = await unlisted_marks(db)
    known = {repo.id: repo for repo in await db.scalars(select(Repo))}
    removals = {row.repo_id: row for row in await db.scalars(select(Removal))}
    busy = set(await db.scalars(select(Entry.repo_id).where(Entry.state.in_(ACTIVE))))

    for installed, found in listing.served:
        absent_at = owed[installed.id].at if installed.id in owed else max(listed.at, heard_at)
        since = math.floor(max(absent_at, installed.created_at))
        repo = known.pop(found.id, None)
        if repo is None:
            db.add(repo := Repo(id=found.id, since=since, swept_through=since))
        elif not repo.active or repo.full_name != found.full_name:
            nudge(db, repo.id, now, SWEEP)
        if removal := removals.get(repo.id):
            await db.delete(removal)
            if repo.id not in busy:  # a merge that outlived the gap must still hear a `cancel`
                repo.since = repo.swept_through = since
        repo.node_id, repo.full_name, repo.private = found.node_id, found.full_name, found.private
        repo.installation_id, repo.active = installed.id, True

    for repo in known.values():
        if repo.id in removals:
            removals[repo.id].confirmed_at = now
        elif repo.installation_id in listing.suspended:
            repo.active, repo.trouble = False, "the App is suspended"
        elif repo.installation_id not in listing.unlisted:
            repo.active = False
            db.add(Removal(repo_id=repo.id, confirmed_at=now))
            nudge(db, repo.id, now)

    for installation in listing.unlisted - owed.keys():
        db.add(Mark(name=f"{UNLISTED}{installation}", at=max(listed.at, heard_at)))
    for installation in owed.keys() - listing.unlisted:
        await db.delete(owed[installation])
    listed.at = now


async def _ask_github(services: Services) -> _Listing:
    listing, seen = _Listing(), set[int]()
    for installed in await services.github.installations():
        if installed.is_suspended:
            listing.suspended.add(installed.id)
            continue
        try:
            found = await services.github.repositories(installed.id)
        except (Unavailable, Refused) as error:  # one installation must not stall the others
            log.warning("installation not listed", installation=installed.id, why=str(error))
            listing.unlisted.add(installed.id)
            continue
        for repository in found:
            if repository.id not in seen:  # pages shift, and a transfer can show on both sides
                seen.add(repository.id)
                listing.served.append((installed, repository))
    return listing
