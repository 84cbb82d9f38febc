"""What the demo runs on: an ordinary protected repository in the sandbox, and the real server."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console

from bot.demo import project
from bot.demo.ci import SmallCI
from bot.demo.narrator import Narrator
from bot.errors import UserError
from bot.sandbox import Sandbox
from bot.sandbox.people import People, PullRequest
from bot.settings import Settings
from bot.web.server import open_server, working

TIMEOUT = 60  # seconds for any one thing to happen
POLL = 0.05


class StoryBroke(UserError):
    def __init__(self, expected: str) -> None:
        super().__init__(f"The demo did not go as it should. Expected: {expected}.")


@dataclass(frozen=True)
class Stage:
    github: Sandbox
    ci: SmallCI
    narrator: Narrator
    dashboard: str

    @property
    def repo(self) -> People:
        return self.github.people

    def propose(self, change: project.DemoPull) -> PullRequest:
        return self.repo.open_pr(
            change.files, branch=change.branch, title=change.title, message=change.title
        )

    async def next_second(self) -> None:
        """Wait for the next second, so that GitHub's times put a command after its push."""
        began = int(time.time())
        await self.until("a second passes", lambda: int(time.time()) > began)

    async def until(self, expected: str, holds: Callable[[], object]) -> None:
        """Narrate what happens until the condition holds."""
        deadline = time.monotonic() + TIMEOUT
        while not holds():
            if time.monotonic() > deadline:
                raise StoryBroke(expected)
            await self.narrator.catch_up()
            await asyncio.sleep(POLL)
        await self.narrator.catch_up()


def forget_the_users_settings() -> None:
    """Clear settings and proxies, so that the demo touches no real database or App."""
    for name in list(os.environ):
        if name.upper().startswith("TRUNKLINE_") or name.upper().endswith("_PROXY"):
            del os.environ[name]
    os.environ["no_proxy"] = "*"  # also for proxies that the operating system names


@asynccontextmanager
async def open_stage(console: Console, port: int = 0) -> AsyncIterator[Stage]:
    with TemporaryDirectory(prefix="trunkline-demo-") as folder:
        async with Sandbox(Path(folder)) as github:
            _protect(github.people)
            ci = SmallCI()
            github.ci.enable(ci.run)
            given: dict[str, Any] = {
                name.removeprefix("TRUNKLINE_").lower(): text
                for name, text in github.bot_env(port).items()
            }
            github.webhooks.url = None  # until the port is known
            async with open_server(Settings(**given)) as server, working(server):
                url = f"http://{given['host']}:{server.port}/"
                github.webhooks.url = f"{url}webhook"
                stage = Stage(github, ci, Narrator(github, console), url)
                await stage.until("the bot starts", lambda: server.scheduler.has_scanned)
                yield stage


def _protect(repo: People) -> None:
    repo.commit("main", project.START, by="admin", message="Add the cart and its CI")
    repo.api("admin", "PATCH", "", {"allow_merge_commit": False, "allow_rebase_merge": False})
    review = {"required_approving_review_count": 1, "allowed_merge_methods": ["squash"]}
    checks = {
        "required_status_checks": [{"context": "test"}, {"context": "title"}],
        "strict_required_status_checks_policy": False,
    }
    repo.ruleset(
        {"type": "pull_request", "parameters": review},
        {"type": "required_status_checks", "parameters": checks},
    )
