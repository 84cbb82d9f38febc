"""Sends every read that a merge can need, so that a refusal is met before the first command."""

from __future__ import annotations

from bot.facts import PullRequest
from bot.github.client import RepositoryClient


async def sample_pull(github: RepositoryClient, branch: str) -> int | None:
    """The newest open PR to the branch, or else the newest of any kind."""
    for query in {"state": "open", "base": branch}, {"state": "open"}, {"state": "all"}:
        if found := await github.api.get(f"{github.path}/pulls", per_page=1, **query):
            return int(found[0]["number"])
    return None


async def read_everything(github: RepositoryClient, number: int) -> PullRequest:
    pr = await github.read.pull_request(number)
    await github.read.sweep(float("inf"), [pr.node_id])
    await github.read.checks(pr.default_branch.tip)
    await github.read.branch_use(pr.base)
    await github.read.labellings(number)
    await github.read.signed_commits(number)
    await github.read.aftermath(number, pr.head_branch, issues=True)
    if pr.head_repository:
        await github.pushes(pr.head_repository, pr.head_branch)
    if pr.author:
        await github.access(pr.author)
    return pr
