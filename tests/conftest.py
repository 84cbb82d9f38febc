import asyncio
import shutil
from contextlib import AsyncExitStack

import pytest
import structlog

from bot.sandbox import Sandbox
from bot.store.database import open_database
from tests.harness import REQUIRE_TEST, Bot, Clock, Team
from tests.store.databases import SERVER, scratch_database


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="give the stories' bot PostgreSQL")


def pytest_configure(config):
    if config.getoption("--postgres") and not SERVER:
        raise pytest.UsageError("--postgres needs TEST_POSTGRES_URL; .ci/postgres starts a server")


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Migrated once, and copied for each story."""
    path = tmp_path_factory.mktemp("database") / "trunkline.sqlite"

    async def create():
        async with open_database(path):
            pass

    asyncio.run(create())
    return path


@pytest.fixture
def internal_errors():
    """The bot outlives its own faults, so a story fails if any was logged."""
    errors = []

    def collect(_, level, event):
        if "exception" in event:
            errors.append(event["exception"])
        return event

    render = structlog.dev.ConsoleRenderer(colors=False)
    structlog.configure(processors=[structlog.processors.format_exc_info, collect, render])
    yield errors
    structlog.reset_defaults()
    assert not errors, errors[0]


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def github(tmp_path, clock):
    async with Sandbox(tmp_path, clock) as sandbox:
        yield sandbox


@pytest.fixture
def repo(github):
    return github.people


@pytest.fixture
def bot_settings():
    return {}


@pytest.fixture
async def bot(request, github, clock, empty_database, internal_errors, bot_settings):
    async with AsyncExitStack() as stack:
        if request.config.getoption("--postgres") and "database_url" not in bot_settings:
            url = await stack.enter_async_context(scratch_database())
            bot_settings = bot_settings | {"database_url": url}
        running = Bot(github, clock, **bot_settings)
        (github.folder / "bot").mkdir()
        shutil.copy(empty_database, github.folder / "bot")
        stack.push_async_callback(running.kill)
        await running.start()
        await running.settle()
        yield running


@pytest.fixture
def team(repo, bot):
    """A team whose config requires the check `test`."""
    team = Team(repo, bot)
    team.configure(REQUIRE_TEST)
    return team
