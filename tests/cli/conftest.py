import asyncio
import json
import os
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from bot.cli.main import app
from bot.errors import UserError
from tests.either_database import database_settings

__all__ = ["database_settings"]


@pytest.fixture
def bot_settings(database_settings):
    return database_settings


@pytest.fixture(autouse=True)
def bare_shell(monkeypatch, tmp_path):
    """An operator called `olga`, in an empty folder, with no settings."""
    for name in list(os.environ):
        if name.startswith("TRUNKLINE_") or name in ("SUDO_USER", "FORCE_COLOR", "NO_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LOGNAME", "olga")
    monkeypatch.setenv("COLUMNS", "200")
    (tmp_path / "shell").mkdir()
    monkeypatch.chdir(tmp_path / "shell")


class Terminal:
    github = None

    async def __call__(self, *arguments, status=0):
        """What `trunkline ARGUMENTS` prints. It has an event loop of its own, hence the thread."""
        if self.github:  # standard output is shared with the server, which logs each webhook
            await self.github.drained()
        result = await asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)))
        if not isinstance(result.exception, UserError | SystemExit | None):
            raise result.exception
        assert result.exit_code == status, (result.output, result.exception)
        error = result.exception if isinstance(result.exception, UserError) else ""
        return f"{result.output}{error}"

    async def json(self, *arguments):
        return json.loads(await self(*arguments, "--json"))


@pytest.fixture
def trunkline():
    return Terminal()


@pytest.fixture
def cli(bot, clock, monkeypatch, trunkline):
    """The terminal on the bot's machine, given the database's place and no other setting."""
    monkeypatch.setenv("TRUNKLINE_DATA_DIR", str(bot.settings.data_dir))
    if isinstance(bot.settings.database, str):
        monkeypatch.setenv("TRUNKLINE_DATABASE_URL", bot.settings.database)
    for module in "connection", "remote":
        monkeypatch.setattr(f"bot.cli.{module}.time", SimpleNamespace(time=clock))
    trunkline.github = bot.github
    return trunkline


@pytest.fixture
def credentials(bot, monkeypatch):
    for name, value in bot.env.items():
        monkeypatch.setenv(name, value)
