"""Looks over the whole App: which repositories it serves, and which idle ones have stirred."""

from __future__ import annotations

import asyncio
import math
from collections import defaultdict

import structlog
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.github.errors import Refused, Unavailable
from bot.github.reader import MAX_NODES
from bot.service import installation_events
from bot.service.deliveries import SWEEP
from bot.service.listing import LISTED, list_repositories, unlisted_marks
from bot.service.polling import POLL_SECONDS, poll, poll_interval
from bot.service.sweep import OVERLAP
from bot.step.context import Services
from bot.store.inbox import request_cycle
from bot.store.marks import mark
from bot.store.queue_tables import ACTIVE, Entry
from bot.store.tables import NO_REPOSITORY, Mark, Repo

LIST_EVERY = 3600  # seconds; webhooks report most changes long before
MAX_QUERIES = 5  # for each installation and round, on average; a larger one skips rounds
AT_ONCE = 4  # installations
log = structlog.get_logger()


async def remember_first_start(services: Services) -> None:
    """From now on a comment is a command, even if the bot is down when it is written."""
    async with services.database.session() as db:
        first = {"name": LISTED, "at": services.clock()}
        await db.execute(services.database.insert_new(Mark), [first])
        await db.commit()


class InstallationScan:
    """Marks in the database say when each part was last done, by whichever replica."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._ask_about_webhook_at = 0.0
        self.has_run = False
        self.is_polling = False

    async def run(self, db: AsyncSession) -> float:
        """Gives the time of the next round."""
        services, now = self._services, self._services.clock()
        every = services.settings.sweep_seconds
        await services.github.identity()
        await self._choose_mode(now)
        scanned, polled = await mark(db, "surveyed"), await mark(db, "polled")
        poll_every = await poll_interval(services, db) if self.is_polling else math.inf
        is_due, must_poll = now >= scanned.at + every, now >= polled.at + poll_every

        await self._list(db, wanted=must_poll or (is_due and await _listing_is_owed(db, now)))
        if must_poll:
            await poll(services, db)
            polled.at = now
        if is_due or not self.has_run:
            await _wake_stirred(services, db, scanned.at if self.has_run else 0)
            scanned.at = now
        await db.commit()
        self.has_run = True
        return min(scanned.at + every, polled.at + poll_every)

    async def _choose_mode(self, now: float) -> None:
        if now < self._ask_about_webhook_at:
            return
        try:
            is_polling = not await self._services.github.has_webhook()
        except (Unavailable, Refused) as error:
            log.warning("webhook settings not read", why=str(error))
            return
        if is_polling and not self.is_polling:
            log.warning("polling GitHub, since the App has no webhook URL", seconds=POLL_SECONDS)
        elif self.is_polling and not is_polling:
            log.info("no longer polling, since the App now has a webhook URL")
        self.is_polling = is_polling
        self._ask_about_webhook_at = now + (60 if is_polling else LIST_EVERY)

    async def _list(self, db: AsyncSession, *, wanted: bool) -> None:
        services, listed = self._services, await db.get_one(Mark, LISTED)
        news = await installation_events.new_deliveries(db)
        if wanted or news or not self.has_run or services.clock() >= listed.at + LIST_EVERY:
            if NO_REPOSITORY in news.values():
                services.github.forget_installation_tokens()  # they hold the old permissions
            heard = await list_repositories(services, db)
            await installation_events.resolve(db, list(news), heard)
            await db.commit()


async def _listing_is_owed(db: AsyncSession, now: float) -> bool:
    return bool(await unlisted_marks(db)) or await installation_events.listing_may_lag(db, now)


async def _wake_stirred(services: Services, db: AsyncSession, last_round: float) -> None:
    now, seats = services.clock(), asyncio.Semaphore(AT_ONCE)

    async def check(installation: int, repos: list[Repo]) -> None:
        stretch = math.ceil(len(repos) / MAX_NODES / MAX_QUERIES)
        period = stretch * services.settings.sweep_seconds
        if stretch > 1 and now // period == last_round // period:
            return
        for start in range(0, len(repos), MAX_NODES):
            group = {repo.id: repo for repo in repos[start : start + MAX_NODES]}
            try:
                async with seats:
                    found = await services.github.activities(
                        installation, [repo.node_id for repo in group.values()]
                    )
            except (Unavailable, Refused) as error:
                log.warning("repositories not checked", installation=installation, why=str(error))
                return
            for repo_id in group.keys() & found.keys():
                repo, activity = group[repo_id], found[repo_id]
                repo.private = activity.private
                if needs_sweep(repo, activity.changed_at, now):
                    request_cycle(db, repo_id, now, SWEEP)

    busy = select(Entry.repo_id).where(Entry.state.in_(ACTIVE))
    idle: dict[int, list[Repo]] = defaultdict(list)
    for repo in await db.scalars(select(Repo).where(Repo.active, Repo.id.not_in(busy))):
        idle[repo.installation_id].append(repo)
    await asyncio.gather(*(check(*item) for item in idle.items()))


def needs_sweep(repo: Repo, changed_at: float, now: float) -> bool:
    """A change costs one sweep at once, and one later for whatever was hidden behind it."""
    if repo.sweep_wanted:  # it is being retried already
        return False
    looked_at = max(repo.swept_at, repo.since)
    settled_at = changed_at + 1, changed_at + OVERLAP  # GitHub's times go by whole seconds
    return changed_at > repo.swept_through or any(looked_at < at <= now for at in settled_at)
