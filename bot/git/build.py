"""Builds a candidate: a list of changes applied, in order, to the trunk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bot.git.merge import commit_tree, merged_tree, stand_in
from bot.git.mirror import Mirror
from bot.git.model import Conflict, Identity
from bot.git.pick import expect_tree, pick_each

__all__ = ["Built", "Change", "Conflict", "Method", "apply", "commit_tree", "merged_tree"]

Method = Literal["merge", "squash", "rebase"]


@dataclass(frozen=True)
class Change:
    id: int
    head: str
    message: str
    author: Identity
    method: Method
    after: str | None = None  # counts as merged already, however it landed


@dataclass(frozen=True)
class Built:
    """A built candidate. `commits` maps each change's id to the commit that brings it in."""

    tip: str
    tree: str
    commits: dict[int, str]


async def apply(
    mirror: Mirror, onto: str, changes: Sequence[Change], committer: Identity
) -> Built | Conflict:
    """Apply changes whose heads have been fetched. Stops at the first conflict."""
    async with mirror.in_use():
        await mirror.load(onto, *(change.head for change in changes))
        # `merged` has the tip's tree, and also the heads so far as ancestors. Squashes and
        # rebases forget those, and a stacked change would bring in the ones below it again.
        tip = merged = onto
        commits = {}
        for change in changes:
            if change.after and change.method != "merge":
                merged = await stand_in(mirror, await mirror.tree(tip), [merged, change.after])
            tree = await merged_tree(mirror, merged, change.head)
            if isinstance(tree, Conflict):
                return Conflict(change.id, tree.files)
            added = await _add(mirror, tip, merged, change, tree, committer)
            if isinstance(added, Conflict):
                return Conflict(change.id, added.files)
            tip = commits[change.id] = added
            if change.method == "merge":
                merged = tip
            elif change is not changes[-1]:
                merged = await stand_in(mirror, tree, [merged, change.head])
        return Built(tip, await mirror.tree(tip), commits)


async def _add(
    mirror: Mirror,
    tip: str,
    merged: str,
    change: Change,
    tree: str,
    committer: Identity,
) -> str | Conflict:
    """Take the tip to `tree`, in the way that the method asks for."""
    method = change.method
    empty = tree == await mirror.tree(tip)
    if empty and (method != "merge" or await mirror.is_ancestor(change.head, tip)):
        return tip
    if method == "rebase":
        commits = await mirror.commits(merged, change.head)
        picked = await pick_each(mirror, tip, commits, committer, reuse=False)
        return picked if isinstance(picked, Conflict) else await expect_tree(mirror, picked, tree)
    parents = [tip, change.head] if method == "merge" else [tip]
    return await commit_tree(mirror, tree, parents, change.message, change.author, committer)
