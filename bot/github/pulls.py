"""What `rebase`, `revert` and `cherry-pick` need to read from GitHub."""

from __future__ import annotations

from urllib.parse import quote

from bot.gate.rebase_revert import Barred
from bot.github.client import RepositoryClient
from bot.github.errors import NotFound, Refused
from bot.github.rules import HARMLESS, LINEAR, active_rules

MAX_LISTED_COMMITS = 250


async def barred_from_pushing(github: RepositoryClient, branch: str) -> Barred:
    """Who may not push to the branch. A ruleset hides its bypass list, so it binds everyone."""
    name = quote(branch, safe="")
    try:
        rules = await active_rules(github.api, github.path, branch)
        if any(rule["type"] not in HARMLESS | {LINEAR} for rule in rules):
            return "everyone"
        protection = await github.api.get(f"{github.path}/branches/{name}/protection")
    except NotFound:
        return "nobody"
    except Refused:
        return "everyone"
    if not {"required_pull_request_reviews", "required_status_checks"} & {
        key for key, setting in protection.items() if setting
    }:
        return "nobody"
    return "everyone" if protection.get("enforce_admins", {}).get("enabled", True) else "writers"


async def pull_from(github: RepositoryClient, branch: str) -> int | None:
    """The first PR, in any state, from a branch of the repository itself."""
    owner = github.path.split("/")[2]
    found = await github.api.pages(f"{github.path}/pulls", state="all", head=f"{owner}:{branch}")
    return min((pull["number"] for pull in found if pull["head"]["ref"] == branch), default=None)


async def commits_of(github: RepositoryClient, number: int) -> list[str] | None:
    """The PR's commits, or None if it has more than GitHub lists."""
    found = await github.api.pages(f"{github.path}/pulls/{number}/commits")
    return [commit["sha"] for commit in found] if len(found) < MAX_LISTED_COMMITS else None


async def is_a_merge_result(github: RepositoryClient, commit: str) -> bool:
    """Whether the merge of some PR ended at this commit."""
    found = await github.api.pages(f"{github.path}/commits/{commit}/pulls")
    return any(pull["merged_at"] and pull["merge_commit_sha"] == commit for pull in found)


async def release_trackers(github: RepositoryClient) -> dict[int, str]:
    """The titles of the open issues that track a release."""
    try:
        found = await github.api.pages(
            f"{github.path}/issues", state="open", labels="release tracker"
        )
    except Refused:  # issues are switched off, or hidden from the App
        return {}
    return {issue["number"]: issue["title"] for issue in found if "pull_request" not in issue}
