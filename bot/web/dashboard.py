"""The routes of the dashboard and the metrics: who is asking, and for which page."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.resources import files
from urllib.parse import parse_qs

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.step.context import Services
from bot.store.reports import Scope
from bot.store.sessions import end_session, has_ended
from bot.web.access import COOKIE, Access
from bot.web.anonymous import NOTHING, AnonymousAccess
from bot.web.metrics import Metrics
from bot.web.page_cache import Page, PageCache
from bot.web.pages import Pages

REPOSITORY = r"/{owner:[A-Za-z0-9][A-Za-z0-9_-]{0,99}}/{name:[A-Za-z0-9_.-]{1,100}}"
PULL = REPOSITORY + "/pull/{number:[0-9]{1,10}}"
LONGEST_FORM = 4096
TEAM = Scope(private=True)
ASSETS = {"style.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # an address can name a private repository
    "X-Robots-Tag": "noindex, nofollow",
    "Cache-Control": "no-store",
}


class Dashboard:
    def __init__(self, services: Services, metrics: Metrics) -> None:
        settings, clock = services.settings, services.clock
        self._access = Access(settings, clock)
        self._pages = Pages(services.database, clock, settings.web_url, self._access.has_token)
        self._database = services.database
        self._metrics = metrics
        self._anonymous = AnonymousAccess(services)
        # Apart, so that neither audience gets the other's copy, or waits for the other's turn.
        self._caches = {is_team: PageCache(clock) for is_team in (False, True)}

    def add_to(self, app: web.Application) -> None:
        for name, content_type in ASSETS.items():
            body = files("bot.web").joinpath("static", name).read_bytes()
            app.router.add_get(f"/{name}", partial(_asset, Page(body, 200, content_type)))
        pages: dict[str, Handler] = {
            "/": partial(self._show, self._pages.overview),
            "/metrics": partial(self._show, self._metrics.page),
            "/sign-in": partial(self._show, self._pages.sign_in),
            REPOSITORY: self._repository,
            PULL: self._pull,
        }
        for path, handler in pages.items():
            app.router.add_get(path, handler)
        for path in "/sign-in", REPOSITORY, PULL:
            app.router.add_post(path, self._sign_in)
        app.router.add_post("/sign-out", self._sign_out)

    async def _repository(self, request: web.Request) -> web.Response:
        page = request.query.get("page", "1")
        if not re.fullmatch("[1-9][0-9]{0,3}", page):
            raise web.HTTPBadRequest(text="`page` must be a number from 1 to 9999.\n")
        make = partial(self._pages.repository, name=_name(request), page=int(page))
        return await self._show(make, request, page)

    async def _pull(self, request: web.Request) -> web.Response:
        number = int(request.match_info["number"])
        make = partial(self._pages.pull, name=_name(request), number=number)
        return await self._show(make, request)

    async def _show(
        self, make: Callable[[Scope], Awaitable[Page]], request: web.Request, variant: str = ""
    ) -> web.Response:
        is_team = await self._is_team(request)

        async def make_for_reader() -> Page:
            return await make(TEAM if is_team else await self._anonymous.scope())

        page = await self._caches[is_team].get((request.path.lower(), variant), make_for_reader)
        return page.response(HEADERS)

    async def _sign_in(self, request: web.Request) -> web.Response:
        """Exchange the token for a cookie, and return to the page that showed the form."""
        form = await request.clone(client_max_size=LONGEST_FORM).read()
        token = parse_qs(form.decode(errors="replace")).get("token", [""])[0]
        if not self._access.accepts(token):
            make = partial(self._pages.wrong_token, NOTHING)
            return (await self._caches[False].get("wrong token", make)).response(HEADERS)
        response = _see(request.path if request.match_info else "/")
        self._access.start_session(request, response)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        if session := self._access.session(request):
            async with self._database.session() as db:
                await end_session(db, session.id, session.until)
        response = _see("/")
        response.del_cookie(COOKIE)
        return response

    async def _is_team(self, request: web.Request) -> bool:
        if (session := self._access.session(request)) is None:
            return self._access.is_team(request)
        async with self._database.session() as db:
            return not await has_ended(db, session.id)


async def _asset(page: Page, _: web.Request) -> web.Response:
    return page.response(HEADERS | {"Cache-Control": "max-age=300"})


def _see(path: str) -> web.Response:
    return web.Response(status=303, headers=HEADERS | {"Location": path})


def _name(request: web.Request) -> str:
    return "{owner}/{name}".format_map(request.match_info)
