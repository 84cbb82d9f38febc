import asyncio
import os

import pytest
from typer.testing import CliRunner

from bot.cli.main import app


@pytest.fixture
def folder(tmp_path, monkeypatch, github):
    """An empty working folder, in which no default leads anywhere but to the sandbox."""
    for name in [name for name in os.environ if name.startswith("TRUNKLINE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TRUNKLINE_WEB_URL", github.web_url)
    github.webhooks.drop()  # they are logged, and go nowhere
    (path := tmp_path / "operator").mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def trunkline(folder):
    """Runs the command in this process, on a thread, so that the sandbox can answer it."""

    async def run(*arguments):
        return await asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)))

    return run
