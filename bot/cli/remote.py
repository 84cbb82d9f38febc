"""The two things that the admin commands ask GitHub."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from bot.errors import UserError
from bot.facts import User
from bot.github.app import GitHubApp
from bot.github.client import RepositoryClient
from bot.github.errors import Refused, Unavailable
from bot.github.inspection import read_config
from bot.settings import Settings
from bot.store.tables import Repo


async def find_user(settings: Settings, repo: Repo, login: str) -> User:
    login = login.strip().removeprefix("@")
    async with _client(settings, repo) as client:
        user = await client.user(login) if login and login.isprintable() else None
    if user is None:
        raise UserError(f"GitHub has no user {login!r}.")
    return user


async def config_file(settings: Settings, repo: Repo) -> bytes | None:
    async with _client(settings, repo) as client:
        return await read_config(client)


@asynccontextmanager
async def _client(settings: Settings, repo: Repo) -> AsyncIterator[RepositoryClient]:
    if not repo.active:
        raise UserError(f"The bot does not serve {repo.full_name}: {repo.trouble}.")
    github = GitHubApp(settings, time.time)
    with closing(github.transport):
        try:
            api = github.installation(repo.installation_id)
            yield RepositoryClient(api, await github.identity(), repo.id, repo.full_name)
        except (Refused, Unavailable) as error:
            raise UserError(f"GitHub could not be asked: {error}") from error
