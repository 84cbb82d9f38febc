"""What stacked PRs need of GitHub. Its own stacks lock the base of each PR in them."""

from __future__ import annotations

from dataclasses import dataclass

from bot.github.api import Api
from bot.github.errors import Refused


@dataclass(frozen=True, slots=True)
class ClosedPull:
    number: int
    head: str


async def last_closed_pull(api: Api, path: str, owner: str, branch: str) -> ClosedPull | None:
    """The newest closed or merged PR from a branch of the repository itself."""
    found = await api.pages(f"{path}/pulls", None, state="closed", head=f"{owner}:{branch}")
    pulls = (
        ClosedPull(item["number"], item["head"]["sha"])
        for item in found
        if item["head"]["ref"] == branch  # a redirect can lose the query
    )
    return max(pulls, key=lambda pull: pull.number, default=None)


async def stack_trunk(api: Api, pull_path: str) -> str | None:
    """The branch that the PR's stack is for, if it is in one of GitHub's own."""
    stack = (await api.get(pull_path)).get("stack")
    return str(stack["base"]["ref"]) if stack else None


async def unstack(api: Api, pull_path: str, stack_number: int) -> None:
    """Leave the unmerged PRs of a stack as a plain chain."""
    repository = pull_path.rpartition("/pulls/")[0]
    await api.write("POST", f"{repository}/stacks/{stack_number}/unstack")


async def retarget(api: Api, pull_path: str, base: str) -> None:
    try:
        await api.write("PATCH", pull_path, {"base": base})
    except Refused:
        if not (stack := (await api.get(pull_path)).get("stack")):
            raise
        await unstack(api, pull_path, stack["number"])
        await api.write("PATCH", pull_path, {"base": base})
