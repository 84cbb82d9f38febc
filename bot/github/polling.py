"""Polls a repository by conditional requests, which are free if nothing has changed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

import msgspec

from bot.github.api import Api


async def poll_digest(api: Api, full_name: str, commits: Iterable[str]) -> str:
    """A digest that changes with the latest PRs and comments, and with the checks of `commits`."""
    path = f"/repos/{full_name}"
    pulls = await api.get(
        f"{path}/pulls", state="all", sort="updated", direction="desc", per_page=5
    )
    # A comment that comes in the same second as another change leaves the PRs looking the same.
    comments = await api.get(
        f"{path}/issues/comments", sort="created", direction="desc", per_page=1
    )
    seen: list[object] = [
        (pull["number"], pull["updated_at"], pull["head"]["sha"]) for pull in pulls
    ]
    seen += [comment["id"] for comment in comments]
    for commit in sorted(commits):
        runs = await api.get(f"{path}/commits/{commit}/check-runs", per_page=100)
        statuses = await api.get(f"{path}/commits/{commit}/status", per_page=100)
        seen += [(run["id"], run["status"], run["conclusion"]) for run in runs["check_runs"]]
        seen += [(status["id"], status["state"]) for status in statuses["statuses"]]
    return hashlib.sha256(msgspec.json.encode(seen)).hexdigest()
