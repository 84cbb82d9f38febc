"""Looks at the machine: the settings, git, the data folder and the database."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from dotenv import dotenv_values
from pydantic import SecretStr

from bot.git.errors import GitError
from bot.git.process import run_git
from bot.install.findings import Finding
from bot.install.host_findings import (
    judge_git,
    judge_names,
    judge_revision,
    judge_secrecy,
    judge_token,
)
from bot.settings import Settings, SettingsError, settings_file
from bot.store.database import HEAD, StoreError, stored_revision


async def examine_host(settings: Settings) -> list[Finding]:
    return [
        *_settings(settings),
        await _git(),
        _data_folder(settings.data_dir),
        await _database(settings.database),
    ]


def _settings(settings: Settings) -> Iterator[Finding]:
    file = settings_file()
    in_file = dotenv_values(file, encoding="utf-8-sig")
    known = [f"TRUNKLINE_{name.upper()}" for name in (*Settings.model_fields, "settings")]
    yield from judge_names([*in_file, *os.environ], known)
    try:
        settings.secret()
    except SettingsError as error:
        fix = "Set it to the App's webhook secret or, with no webhook, to any random text."
        yield Finding("fault", "settings", str(error), fix)
    else:
        yield Finding("ok", "settings", f"Read from {file if in_file else 'the environment'}.")
    if settings.dashboard_token:
        yield from judge_token(settings.dashboard_token.get_secret_value().strip())
    secrets = {f"TRUNKLINE_{n.upper()}" for n, value in settings if isinstance(value, SecretStr)}
    is_secret = any(name.upper() in secrets for name in in_file)
    for path in file if is_secret else None, settings.private_key_file:
        if path and os.access(path, os.R_OK):
            yield from judge_secrecy(str(path), path.stat().st_mode)


async def _git() -> Finding:
    try:
        return judge_git((await run_git(Path(), ["--version"])).output.decode().strip())
    except GitError:
        return judge_git("")


def _data_folder(folder: Path) -> Finding:
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return Finding("ok", "data", f"{folder} can be written.")
    fix = "Run as the bot's user, or set TRUNKLINE_DATA_DIR to a folder that this user can write."
    return Finding("fault", "data", f"{nearest} is not a folder that can be written.", fix)


async def _database(location: str | Path) -> Finding:
    name = str(location) if isinstance(location, Path) else "PostgreSQL"
    try:
        return judge_revision(name, await stored_revision(location), HEAD)
    except StoreError as error:
        fix = "Check TRUNKLINE_DATABASE_URL, and that the server is up."
        if isinstance(location, Path):
            fix = "See that this user may write it. If it is damaged, restore a backup."
        return Finding("fault", "database", str(error), fix)
