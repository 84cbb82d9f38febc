"""Issues that are found by their labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bot.facts import User
from bot.github.client import RepositoryClient
from bot.github.errors import Refused
from bot.github.shapes import rest_user

ISSUES_ARE_OFF = 410


@dataclass(frozen=True, slots=True)
class OpenIssue:
    number: int
    title: str
    url: str
    author: User | None


async def open_issues(github: RepositoryClient, labels: Sequence[str]) -> list[OpenIssue]:
    """Those with all of the labels, newest first. GitHub lists pull requests among them."""
    try:
        found = await github.api.pages(
            f"{github.path}/issues", None, state="open", labels=",".join(labels)
        )
    except Refused as refusal:
        if refusal.status == ISSUES_ARE_OFF:
            return []
        raise
    wanted = {label.lower() for label in labels}
    return [
        OpenIssue(issue["number"], issue["title"], issue["html_url"], rest_user(issue["user"]))
        for issue in found
        if "pull_request" not in issue
        and wanted <= {label["name"].lower() for label in issue["labels"]}
    ]
