import os
import shutil
from types import SimpleNamespace

import aiohttp
import pytest

from bot.web.page_cache import FRESH_SECONDS
from tests.either_database import database_settings
from tests.harness import REQUIRE_TEST, Team
from tests.web.values import TOKEN

__all__ = ["database_settings"]


@pytest.fixture
def bot_settings(database_settings):
    return {"dashboard_token": TOKEN} | database_settings


@pytest.fixture
def site(bot):
    return f"http://127.0.0.1:{bot.server.port}"


@pytest.fixture
async def ask(site, clock):
    """One request, made after any earlier copy of the page has expired."""
    async with aiohttp.ClientSession(site, cookie_jar=aiohttp.DummyCookieJar()) as client:

        async def ask(path, token=None, method="GET", fresh=True, **options):
            clock.now += FRESH_SECONDS * fresh
            if token is not None:
                options["headers"] = {"Authorization": f"Bearer {token}"}
            async with client.request(method, path, allow_redirects=False, **options) as reply:
                return SimpleNamespace(
                    status=reply.status,
                    text=await reply.text(),
                    headers={name: it for name, it in reply.headers.items() if name != "Date"},
                )

        yield ask


@pytest.fixture
def start_secret_project(github, bot):
    async def start():
        team = Team(github.add_repo("hush/skunkworks", private=True), bot)
        team.configure(REQUIRE_TEST)
        await bot.settle()
        await team.queued_pr({"plan.txt": "1"}, title="Buy the rival")
        return team

    return start


@pytest.fixture
async def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium; run .ci/browser")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(
            executable_path=chromium, args=["--no-proxy-server", "--disable-gpu"]
        )
        yield launched
        await launched.close()
