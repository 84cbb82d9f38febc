"""Looks over the whole App: which repositories it serves, and which idle ones have stirred."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable

import structlog
from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.facts import Repository
from bot.github.errors import Refused, Unavailable
from bot.github.reader import MOST_NODES
from bot.service.deliveries import SWEEP
from bot.service.sweep import OVERLAP
from bot.store.inbox import nudge
from bot.store.queue_tables import ACTIVE, Entry
from bot.store.tables import NO_REPOSITORY, Delivery, Mark, Repo
from bot.work.context import Services

LIST_EVERY = 3600  # seconds; webhooks report most changes long before
LISTED = "repositories listed"
log = structlog.get_logger()


async def remember_first_start(services: Services) -> None:
    """From now on a comment is a command, even if the bot is down when it is written."""
    async with services.database.session() as db:
        first = {"name": LISTED, "at": services.clock()}
        await db.execute(services.database.insert_new(Mark), [first])
        await db.commit()


async def survey(services: Services, db: AsyncSession, *, starting: bool) -> None:
    now, listed = services.clock(), await db.get_one(Mark, LISTED)
    waiting = select(Delivery.id).where(
        Delivery.state == "new",
        (Delivery.repo_id == NO_REPOSITORY) | Delivery.repo_id.not_in(select(Repo.id)),
    )
    news = (await db.scalars(waiting.limit(10_000))).all()
    if starting or news or now >= listed.at + LIST_EVERY:
        if news:
            services.github.forget_installation_tokens()  # they hold the old permissions
        complete = await _list_repositories(services, db, since=math.floor(listed.at))
        if complete:
            listed.at = now
        await db.flush()
        unserved = waiting.where(Delivery.id.in_(news)).scalar_subquery()
        await db.execute(update(Delivery).where(Delivery.id.in_(unserved)).values(state="done"))
        await db.commit()
    await _wake_stirred(services, db)


async def _list_repositories(services: Services, db: AsyncSession, since: float) -> bool:
    known = {repo.id: repo for repo in await db.scalars(select(Repo))}
    served: dict[int, tuple[int, Repository]] = {}
    undecided, suspended = set(), set()
    for installation, is_suspended in (await services.github.installations()).items():
        if is_suspended:
            suspended.add(installation)
            continue
        try:
            found = await services.github.repositories(installation)
        except (Unavailable, Refused) as error:  # one installation must not stall the others
            log.warning("installation not listed", installation=installation, why=str(error))
            undecided.add(installation)
        else:
            served |= {repository.id: (installation, repository) for repository in found}

    for repo in known.values():
        if repo.id not in served and repo.installation_id not in undecided:
            state = "suspended" if repo.installation_id in suspended else "no longer installed here"
            repo.active, repo.trouble = False, f"the App is {state}"
    for installation, found_one in served.values():
        repo = known.get(found_one.id) or Repo(id=found_one.id, since=since, swept_through=since)
        if found_one.id in known and (not repo.active or repo.full_name != found_one.full_name):
            nudge(db, repo.id, services.clock(), SWEEP)
        repo.node_id, repo.full_name, repo.private = (
            found_one.node_id,
            found_one.full_name,
            found_one.private,
        )
        repo.installation_id, repo.active = installation, True
        db.add(repo)
    return not undecided


async def _wake_stirred(services: Services, db: AsyncSession) -> None:
    busy = select(Entry.repo_id).where(Entry.state.in_(ACTIVE))
    idle: dict[int, list[Repo]] = defaultdict(list)
    for repo in await db.scalars(select(Repo).where(Repo.active, Repo.id.not_in(busy))):
        idle[repo.installation_id].append(repo)
    for installation, repos in idle.items():
        for group in _groups(repos):
            try:
                latest = await services.github.latest_activity(
                    installation, [r.node_id for r in group]
                )
            except (Unavailable, Refused) as error:
                log.warning("repositories not checked", installation=installation, why=str(error))
                break
            for repo in group:
                # Until a sweep has come well after the last change, another may hide behind it.
                changed = latest.get(repo.id, 0)
                if changed > repo.swept_through or changed + OVERLAP > max(
                    repo.swept_at, repo.since
                ):
                    nudge(db, repo.id, services.clock(), SWEEP)
    await db.commit()


def _groups(repos: list[Repo]) -> Iterable[list[Repo]]:
    return (repos[start : start + MOST_NODES] for start in range(0, len(repos), MOST_NODES))
