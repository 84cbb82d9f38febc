"""What `setup` says."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from bot.github.registration import Registration
from bot.install.files import KEY_NAME


def invitation(url: str, port: int) -> str:
    return (
        f"Open this address in a browser that is signed in to GitHub:\n\n  {url}\n\n"
        "If the browser is on another machine, first run this there:\n\n"
        f"  ssh -N -L {port}:127.0.0.1:{port} THIS_SERVER\n\n"
        "Waiting for GitHub. Ctrl-C stops."
    )


def saved(file: Path, backups: Sequence[Path], app: Registration, dashboard_token: str) -> str:
    kept = "".join(f"The earlier file is kept as {backup}.\n" for backup in backups)
    return (
        f"\nThe App {app.slug} belongs to {app.owner}. Its credentials are in {file} and "
        f"{file.with_name(KEY_NAME)}, which only you can read.\n{kept}\n"
        f"Dashboard token: {dashboard_token}"
    )


def next_steps(app: Registration, *, polls: bool, secret_unshared: bool) -> str:
    steps = [
        f"Install the App on your repositories: {app.install_url}",
        "Check the set-up: trunkline doctor",
        "Start the bot: trunkline serve",
        f"Comment on a pull request: @{app.slug} merge",
    ]
    if secret_unshared:
        steps.insert(0, f"Enter the new TRUNKLINE_WEBHOOK_SECRET at {app.settings_url}")
    polling = "\nThe App has no webhook, so the bot will poll GitHub.\n" if polls else ""
    listed = "".join(f"\n  {number}. {step}" for number, step in enumerate(steps, 1))
    return f"{polling}\nNext:{listed}"
