"""Closes the issues that a landed PR resolves, in its own repository or another."""

from __future__ import annotations

from bot.github.api import Api
from bot.github.errors import Refused


async def is_open(api: Api, repository: str, number: int) -> bool:
    """An issue that is missing, or hidden from the App, is not."""
    try:
        return bool((await api.get(f"/repos/{repository}/issues/{number}"))["state"] == "open")
    except Refused:
        return False


async def close_issue(api: Api, repository: str, number: int) -> None:
    fields = {"state": "closed", "state_reason": "completed"}
    await api.write("PATCH", f"/repos/{repository}/issues/{number}", fields, urgent=False)
