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
from bot.service.deliveries import RELISTED
from bot.service.installation_events import Announcements, announcements
from bot.step.context import Services
from bot.store.inbox import request_cycle
from bot.store.queue_tables import ACTIVE, Entry
from bot.store.replica_tables import Removal
from bot.store.tables import Mark, Repo

LISTED = "repositories listed"
UNLISTED = "unlisted installation "  # and its id; such a mark holds the time of its last listing
log = structlog.get_logger()

_Served = dict[int, tuple[Installed, Repository]]


@dataclass
class _Listing:
    served: _Served
    suspended: set[int] = field(default_factory=set)
    unlisted: set[int] = field(default_factory=set)

    def lacks(self, repo: Repo) -> bool:
        was_read = repo.installation_id not in self.suspended | self.unlisted
        return was_read and repo.id not in self.served


async def unlisted_marks(db: AsyncSession) -> dict[int, Mark]:
    marks = await db.scalars(select(Mark).where(Mark.name.startswith(UNLISTED)))
    return {int(mark.name.removeprefix(UNLISTED)): mark for mark in marks}


async def list_repositories(services: Services, db: AsyncSession) -> Announcements:
    """Update the repositories from GitHub's list, and return what waiting webhooks announced."""
    now, listed = services.clock(), await db.get_one(Mark, LISTED)
    known = {repo.id: repo for repo in await db.scalars(select(Repo))}
    listing = await _ask_github(services, {})
    if any(repo.active and listing.lacks(repo) for repo in known.values()):
        # A removal fails merges, and one listing can miss what moves between pages or accounts.
        listing = await _ask_github(services, listing.served)
    owed, heard = await unlisted_marks(db), await announcements(db)
    removals = {row.repo_id: row for row in await db.scalars(select(Removal))}
    busy = set(await db.scalars(select(Entry.repo_id).where(Entry.state.in_(ACTIVE))))

    for installed, found in listing.served.values():
        absent_at = owed[installed.id].at if installed.id in owed else listed.at
        since = math.floor(max(heard.served_since(found.id, absent_at), installed.created_at))
        repo = known.pop(found.id, None)
        if repo is None:
            db.add(repo := Repo(id=found.id, since=since, swept_through=since))
        elif not repo.active or repo.full_name != found.full_name:
            request_cycle(db, repo.id, now, RELISTED)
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
        elif listing.lacks(repo):
            repo.active = False
            db.add(Removal(repo_id=repo.id, confirmed_at=now))
            request_cycle(db, repo.id, now)

    for installation in listing.unlisted - owed.keys():
        db.add(Mark(name=f"{UNLISTED}{installation}", at=listed.at))
    for installation in owed.keys() - listing.unlisted:
        await db.delete(owed[installation])
    listed.at = now
    return heard


async def _ask_github(services: Services, seen: _Served) -> _Listing:
    listing = _Listing(dict(seen))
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
        listing.served |= {repository.id: (installed, repository) for repository in found}
    return listing
