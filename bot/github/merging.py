"""The merge API, plain and asynchronous, and GitHub's own stacks, which lock each PR's base."""

from __future__ import annotations

import asyncio

from bot.facts import Method
from bot.github.api import Api
from bot.github.budget import Priority
from bot.github.errors import BaseModified, Postponed, Refused, Unavailable

POLL_SECONDS = (0, 0.5, 1, 2, 4, 8)


async def merge(
    api: Api, pull_path: str, head: str, method: Method, message: str, *, keep_stack: bool
) -> str:
    """Merge the PR, and give the commit that GitHub made. `sha` guards the head, not the base.

    If the PR is in one of GitHub's own stacks and that is kept, GitHub rebases the PRs above.
    """
    try:
        return await _merge(api, pull_path, _fields(head, method, message), keep_stack=keep_stack)
    except Refused as refusal:
        if "base branch was modified" in refusal.message.lower():
            raise BaseModified(refusal.status, refusal.message) from refusal
        raise


def _fields(head: str, method: Method, message: str) -> dict[str, str]:
    title, _, body = message.partition("\n")
    fields = {"sha": head, "merge_method": method}
    if method != "rebase":
        fields |= {"commit_title": title, "commit_message": body.strip()}
    return fields


async def _merge(api: Api, pull_path: str, fields: dict[str, str], *, keep_stack: bool) -> str:
    try:
        found = await api.write("PUT", f"{pull_path}/merge", fields, Priority.LANDING)
    except Refused as refusal:
        if refusal.status == 409:
            raise
        pull = await api.get(pull_path)
        stack = pull.get("stack")
        is_undecided = pull["state"] == "open" and pull["mergeable"] is None
        if is_undecided and "not mergeable" in refusal.message.lower():
            raise Postponed("GitHub is still working out whether the PR can merge") from refusal
        # Higher up, it would land the PRs below as well, and `sha` guards none of those.
        if not stack or stack["base"]["ref"] != pull["base"]["ref"]:
            raise
        if keep_stack:
            return await _merge_async(api, pull_path, fields)
        await unstack(api, pull_path, stack["number"])
        found = await api.write("PUT", f"{pull_path}/merge", fields, Priority.LANDING)
    if not found["merged"]:
        raise Refused(405, found["message"])
    return str(found["sha"])


async def _merge_async(api: Api, pull_path: str, fields: dict[str, str]) -> str:
    path = f"{pull_path}/merge-async"
    try:
        # The plain endpoint uses the App's bypasses unasked, and the gate has allowed for them.
        asked = {**fields, "merge_action": "direct_merge", "bypass_rules": True}
        found = await api.write("PUT", path, asked, Priority.LANDING)
    except Refused as refusal:
        if refusal.status == 409:
            raise Unavailable("GitHub is still merging the PR") from refusal
        raise
    result = f"{path}/{found['details'].get('uuid')}"
    for pause in POLL_SECONDS:
        if found["status"] == "pending":
            await asyncio.sleep(pause)
            found = await api.get(result)
    if found["status"] == "failed":
        raise Refused(405, found["details"]["message"])
    if "sha" not in found["details"]:
        raise Unavailable("GitHub is still merging the PR")
    return str(found["details"]["sha"])


async def unstack(api: Api, pull_path: str, stack_number: int) -> None:
    """Leave the unmerged PRs of a stack as a plain chain."""
    repository = pull_path.rpartition("/pulls/")[0]
    await api.write("POST", f"{repository}/stacks/{stack_number}/unstack", None, Priority.LANDING)


async def retarget(api: Api, pull_path: str, base: str) -> None:
    try:
        await api.write("PATCH", pull_path, {"base": base}, Priority.LANDING)
    except Refused:
        if not (stack := (await api.get(pull_path)).get("stack")):
            raise
        await unstack(api, pull_path, stack["number"])
        await api.write("PATCH", pull_path, {"base": base}, Priority.LANDING)
