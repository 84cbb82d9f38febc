"""The dashboard's pages, each made from the reports that its reader's scope allows."""

from __future__ import annotations

import asyncio

from cachetools import TTLCache
from sqlalchemy.ext.asyncio import AsyncSession

from bot.facts import Clock
from bot.store import reports, timeline
from bot.store.database import Database
from bot.store.reports import Scope
from bot.store.stats import Stats, stats
from bot.web.markup import templates
from bot.web.page_cache import Page

DAYS = 7
RECENT = 8
STATS_SECONDS = 60


class Pages:
    def __init__(self, database: Database, clock: Clock, web_url: str, has_token: bool) -> None:
        self._database, self._clock = database, clock
        self._templates = templates(web_url)
        self._templates.globals |= {"has_token": has_token, "days": DAYS}
        self._stats: TTLCache[object, Stats] = TTLCache(64, STATS_SECONDS, clock)

    async def overview(self, scope: Scope) -> Page:
        async with self._database.session() as db:
            repos = await reports.repositories(db, scope, self._clock())
        repos = [repo for repo in repos if repo.active or not repo.idle]
        if len(repos) == 1:
            return await self.repository(scope, repos[0].name, 1)
        return await self._render("overview", scope, repos=repos)

    async def repository(self, scope: Scope, name: str, page: int) -> Page:
        async with self._database.session() as db:
            one = await reports.find(db, scope, name)
            if one is None:
                return await self.missing(scope)
            (repo,) = await reports.repositories(db, one, self._clock())
            recent = await timeline.history(db, one, RECENT)
            week = await self._week(db, one, recent[0].id if recent else 0)
        return await self._render(
            "repository", scope, repo=repo, recent=recent, stats=week, page=page
        )

    async def pull(self, scope: Scope, name: str, number: int) -> Page:
        async with self._database.session() as db:
            one = await reports.find(db, scope, name)
            if one is None:
                return await self.missing(scope)
            pull = await timeline.pull(db, one, number, self._clock())
        return await self._render("pull", scope, pull=pull, repo=pull.repository)

    async def missing(self, scope: Scope) -> Page:
        """The 404 page, the same for a hidden repository and for one that does not exist."""
        return await self._render("sign_in", scope, 404, occasion="missing")

    async def sign_in(self, scope: Scope) -> Page:
        return await self._render("sign_in", scope, occasion="asked")

    async def wrong_token(self, scope: Scope) -> Page:
        return await self._render("sign_in", scope, 403, occasion="wrong")

    async def _week(self, db: AsyncSession, one: Scope, last_ended: int) -> Stats:
        """The week's statistics. They are costly, so they are kept until another merge ends."""
        key = one, last_ended
        if (week := self._stats.get(key)) is None:
            week = self._stats[key] = await stats(db, one, self._clock(), DAYS)
        return week

    async def _render(self, name: str, scope: Scope, status: int = 200, **values: object) -> Page:
        def render() -> bytes:
            template = self._templates.get_template(f"{name}.html")
            return template.render(values, team=scope.private, now=self._clock()).encode()

        return Page(await asyncio.to_thread(render), status)
