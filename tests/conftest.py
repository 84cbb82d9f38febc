import asyncio
import shutil

import pytest
import structlog

from bot.sandbox import Sandbox
from bot.store.database import open_database
from tests.harness import REQUIRE_TEST, Bot, Clock, Team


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
async def bot(github, clock, empty_database, internal_errors, bot_settings):
    running = Bot(github, clock, **bot_settings)
    (github.folder / "bot").mkdir()
    shutil.copy(empty_database, github.folder / "bot")
    await running.start()
    await running.settle()
    yield running
    await running.kill()


@pytest.fixture
def team(repo, bot):
    """A team whose config requires the check `test`."""
    team = Team(repo, bot)
    team.configure(REQUIRE_TEST)
    return team
