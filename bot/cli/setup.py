"""`trunkline setup`."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer


def setup(
    org: Annotated[
        str | None, typer.Option(help="The organisation that will own the App. Default: you.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The App's name. Default: a free one.")] = None,
    webhook_url: Annotated[
        str | None, typer.Option(help="The bot's public address. Without one, it polls.")
    ] = None,
    github_url: Annotated[
        str | None, typer.Option(help="The address of your Enterprise Server or GHE.com site.")
    ] = None,
    app_id: Annotated[int | None, typer.Option(min=1, help="Use this existing App.")] = None,
    key: Annotated[Path | None, typer.Option(help="The existing App's .pem file.")] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The set-up page's port; 0 is any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the set-up page in a browser.")] = True,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace saved credentials, and keep a backup.")
    ] = False,
) -> None:
    """Create the GitHub App, or take an existing one, and save its credentials here."""
    import asyncio

    from bot.install.setup import Setup

    if (app_id is None) != (key is None):
        raise typer.BadParameter("--app-id and --key go together.")
    if app_id and (org or name or webhook_url):
        raise typer.BadParameter("--org, --name and --webhook-url are for a new App.")
    org, name, webhook_url = _login(org), _name(name), _webhook(webhook_url)
    run = Setup(_address(github_url, "--github-url"), typer.echo)
    if app_id and key:
        asyncio.run(run.adopt(app_id, key, replace=replace))
        return
    browse = _browse if browser else lambda _: None
    asyncio.run(
        run.create(
            org=org, name=name, webhook_url=webhook_url, port=port, replace=replace, browse=browse
        )
    )


def _login(text: str | None) -> str | None:
    login = text and text.strip().removeprefix("@")
    if text is not None and not re.fullmatch(r"[\w-]{1,39}", login or "", re.ASCII):
        raise typer.BadParameter("give its login, such as acme.", param_hint="--org")
    return login


def _name(text: str | None) -> str | None:
    from bot.github.registration import LONGEST_NAME

    if text and len(text.strip()) > LONGEST_NAME:
        raise typer.BadParameter(f"GitHub allows {LONGEST_NAME} characters.", param_hint="--name")
    return text and text.strip()


def _address(text: str | None, option: str) -> str | None:
    from bot.settings import is_web_address

    if text is None:
        return None
    url = text.strip() if "://" in text else f"https://{text.strip()}"
    if not is_web_address(url):
        raise typer.BadParameter("give an address such as https://host.", param_hint=option)
    return url.rstrip("/")


def _webhook(text: str | None) -> str | None:
    from urllib.parse import urlsplit

    if url := _address(text, "--webhook-url"):
        parts = urlsplit(url)
        return parts._replace(path=parts.path or "/webhook").geturl()
    return None


def _browse(url: str) -> None:
    import threading
    import webbrowser

    # Without a desktop, a text browser would take over the terminal.
    if sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
