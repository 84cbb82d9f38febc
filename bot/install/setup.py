"""`trunkline setup`: makes a new App or takes an existing one, and saves its credentials."""

from __future__ import annotations

import asyncio
import os
import secrets
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from pydantic import SecretStr

from bot.errors import UserError
from bot.github import inspection, registration
from bot.github.app import GitHubApp
from bot.github.errors import Refused, Unavailable
from bot.github.registration import LONGEST_NAME, Credentials, Registration
from bot.github.transport import Transport
from bot.install import files, wording
from bot.install.handshake import AppRequest, Handshake
from bot.settings import read_settings, settings_file

LONGEST_WAIT = 3600  # seconds; GitHub allows the whole flow an hour


class Setup:
    def __init__(self, github_url: str | None, say: Callable[[str], None]) -> None:
        self._file = settings_file()
        # An empty API URL follows from the web URL, whatever an earlier file says.
        given = {"web_url": github_url, "api_url": ""} if github_url else {}
        self._settings = read_settings(self._file, **given)
        self._say = say

    async def create(
        self,
        *,
        org: str | None,
        name: str | None,
        webhook_url: str | None,
        port: int,
        replace: bool,
        browse: Callable[[str], None],
    ) -> None:
        files.check_room(self._file, replace=replace, source=None)

        def keep(new: Credentials) -> None:
            self._save(new.app, new.private_key, new.webhook_secret or secrets.token_hex(32))
            unshared = bool(webhook_url and not new.webhook_secret)
            self._say(wording.next_steps(new.app, polls=not webhook_url, secret_unshared=unshared))

        with closing(Transport(self._settings.api_url)) as transport:
            try:
                name = name or await _free_name(transport, org)
            except Unavailable as error:
                raise UserError(f"{self._settings.api_url}: {error}.") from error
            wanted = AppRequest(self._settings.web_url, name, org, webhook_url)
            handshake = Handshake(wanted, transport, keep)
            async with handshake.listening(port):
                self._say(wording.invitation(handshake.url, handshake.port))
                browse(handshake.url)
                try:
                    await asyncio.wait_for(handshake.done.wait(), LONGEST_WAIT)
                except TimeoutError:
                    raise UserError("No App was made within an hour. Run setup again.") from None

    async def adopt(self, app_id: int, key: Path, *, replace: bool) -> None:
        """Save an existing App's credentials. The App is left alone, as it may be in use."""
        files.check_room(self._file, replace=replace, source=key)
        try:
            pem = key.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise UserError(f"{key} cannot be read: {error.strerror}.") from error
        known = self._settings
        settings = known.model_copy(update={"app_id": app_id, "private_key": SecretStr(pem or " ")})
        github = GitHubApp(settings, time.time)
        with closing(github.transport):
            try:
                authentication = await inspection.authenticate(github, settings.web_url)
                if (app := authentication.app) is None:
                    refused = f"{settings.api_url} refuses this key for App {app_id}"
                    raise UserError(f"{refused} ({authentication.refusal}).")
                hook = await inspection.read_hook(github)
            except (Unavailable, Refused) as error:
                raise UserError(f"{settings.api_url}: {error}.") from error
        is_ours = known.app_id in (None, app_id) or os.environ.get("TRUNKLINE_WEBHOOK_SECRET")
        secret = known.webhook_secret.get_secret_value() if is_ours and known.webhook_secret else ""
        self._save(app, pem.encode(), secret or secrets.token_hex(32))
        self._say(
            wording.next_steps(app, polls=not hook, secret_unshared=bool(hook and not secret))
        )

    def _save(self, app: Registration, private_key: bytes, webhook_secret: str) -> None:
        settings = self._settings
        known = settings.dashboard_token
        token = known.get_secret_value() if known else secrets.token_urlsafe(32)
        values = {
            "TRUNKLINE_APP_ID": str(app.id),
            "TRUNKLINE_WEBHOOK_SECRET": webhook_secret,
            "TRUNKLINE_DASHBOARD_TOKEN": token,
            "TRUNKLINE_WEB_URL": settings.web_url,
            "TRUNKLINE_API_URL": settings.api_url,
        }
        backups = files.save(self._file, values, private_key)
        self._say(wording.saved(self._file, backups, app, token))
        for name in sorted(files.CREDENTIALS | values.keys()):
            if os.environ.get(name, "") not in ("", values.get(name)):
                self._say(f"\nUnset the variable {name}, which would override the file.")


async def _free_name(transport: Transport, org: str | None) -> str:
    """Find a short App name that is not taken, as names are unique across GitHub."""
    stem = f"trunkline-{org.lower()}" if org else "trunkline"
    if org and len(stem) <= LONGEST_NAME and await registration.is_free(transport, stem):
        return stem
    return f"{stem[: LONGEST_NAME - 7].rstrip('-')}-{secrets.token_hex(3)}"
