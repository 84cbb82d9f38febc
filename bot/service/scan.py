"""Looks over the whole App: which repositories it serves, and which idle ones have changed."""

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
from bot.step.retries import Retries
from bot.store.inbox import request_cycle
from bot.store.queries import mark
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
        self._retries = Retries[str]()
        self._has_checked = False  # the idle repositories, since the start
        self.has_run = False
        self.is_polling = False

    def may_list(self, now: float) -> bool:
        return self._retries.is_due(LISTED, now)

    async def run(self, db: AsyncSession) -> float:
        """Do the parts that are due; one that fails stops no other. Gives the next round's time."""
        services, now = self._services, self._services.clock()
        every = services.settings.sweep_seconds
        await services.github.identity()
        await self._choose_mode(now)
        scanned, polled = await mark(db, "surveyed"), await mark(db, "polled")
        poll_every = await poll_interval(services, db) if self.is_polling else math.inf
        is_due, must_poll = now >= scanned.at + every, now >= polled.at + poll_every

        if self.may_list(now):
            await self._list(db, wanted=must_poll or (is_due and await _listing_is_owed(db, now)))
        if must_poll:
            await poll(services, db, self._retries)
            polled.at = now
        if not self._has_checked:
            await _wake_busy(db, now)
        if is_due or not self._has_checked:
            await _wake_changed(services, db, scanned.at if self._has_checked else 0, self._retries)
            scanned.at = now
        await db.commit()
        self._has_checked = True
        relist_at = self._retries[LISTED].at if LISTED in self._retries else math.inf
        return min(scanned.at + every, polled.at + poll_every, relist_at)

    async def _choose_mode(self, now: float) -> None:
        if now < self._ask_about_webhook_at or not self._retries.is_due("mode", now):
            return
        try:
            is_polling = not await self._services.github.has_webhook()
        except (Unavailable, Refused) as error:
            log.warning("webhook settings not read", why=str(error))
            return self._retries.note("mode", error, now)
        self._retries.note("mode", None, now)
        if is_polling and not self.is_polling:
            log.warning("polling GitHub, since the App has no webhook URL", seconds=POLL_SECONDS)
        elif self.is_polling and not is_polling:
            log.info("no longer polling, since the App now has a webhook URL")
        self.is_polling = is_polling
        self._ask_about_webhook_at = now + (60 if is_polling else LIST_EVERY)

    async def _list(self, db: AsyncSession, *, wanted: bool) -> None:
        services, listed = self._services, await db.get_one(Mark, LISTED)
        news = await installation_events.new_deliveries(db)
        is_owed = not self.has_run or LISTED in self._retries
        if not (wanted or news or is_owed or services.clock() >= listed.at + LIST_EVERY):
            return
        if NO_REPOSITORY in news.values():
            services.github.forget_installation_tokens()  # they hold the old permissions
        try:
            heard = await list_repositories(services, db)
        except (Unavailable, Refused) as error:
            log.warning("repositories not listed", why=str(error))
            return self._retries.note(LISTED, error, services.clock())
        await installation_events.resolve(db, list(news), heard)
        await db.commit()
        self._retries.note(LISTED, None, services.clock())
        self.has_run = True


async def _listing_is_owed(db: AsyncSession, now: float) -> bool:
    return bool(await unlisted_marks(db)) or await installation_events.listing_may_lag(db, now)


async def _wake_busy(db: AsyncSession, now: float) -> None:
    """Have each queue catch up at once with the webhooks that were lost before the start."""
    busy = select(Entry.repo_id).where(Entry.state.in_(ACTIVE))
    for repo_id in await db.scalars(select(Repo.id).where(Repo.active, Repo.id.in_(busy))):
        request_cycle(db, repo_id, now)


async def _wake_changed(
    services: Services, db: AsyncSession, last_round: float, retries: Retries[str]
) -> None:
    """Ask for a sweep of each idle repository whose PRs have changed."""
    now, seats = services.clock(), asyncio.Semaphore(AT_ONCE)

    async def check(installation: int, repos: list[Repo]) -> None:
        stretch = math.ceil(len(repos) / MAX_NODES / MAX_QUERIES)
        period = stretch * services.settings.sweep_seconds
        key = f"installation {installation}"
        if (stretch > 1 and now // period == last_round // period) or not retries.is_due(key, now):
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
                return retries.note(key, error, now)
            for repo_id in group.keys() & found.keys():
                repo, activity = group[repo_id], found[repo_id]
                repo.private = activity.private
                if needs_sweep(repo, activity.changed_at, now):
                    request_cycle(db, repo_id, now, SWEEP)
        retries.note(key, None, now)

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
