"""Finds the commits of a PR whose signatures GitHub has not verified."""

from __future__ import annotations

from bot.facts import PullRequest
from bot.github.errors import Unavailable
from bot.github.fixups import commits_of
from bot.work.context import Work


async def unsigned_commits(work: Work, pr: PullRequest, *known: str) -> tuple[str, ...]:
    """Of those that the `known` commits do not hold, oldest first."""
    signed = await work.github.read.signed_commits(pr.number)
    commits = await work.mirror.log("--reverse", pr.head, "--not", *known)
    unsigned = tuple(commit.sha for commit in commits if commit.sha not in signed)
    if pr.head in unsigned and pr.head not in (
        await commits_of(work.github, pr.number) or [pr.head]
    ):
        raise Unavailable("GitHub does not list the PR's newest commit yet")
    return unsigned
