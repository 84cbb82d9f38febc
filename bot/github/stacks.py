"""What stacked PRs need of GitHub. Its own stacks lock the base of each PR in them."""

from __future__ import annotations

from bot.github.api import Api
from bot.github.errors import Refused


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
