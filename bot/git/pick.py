"""Cherry-picks, reverts and rebases. Each gives the new tip, or a Conflict."""

from collections.abc import Sequence

from bot.git.merge import commit_tree, merged_tree, replayed_tree
from bot.git.mirror import Mirror
from bot.git.model import Commit, Conflict, Identity


async def pick(
    mirror: Mirror, onto: str, commit: str, committer: Identity, *, message: str | None = None
) -> str | Conflict:
    """Copy a commit (a merge: against its first parent). Gives `onto` if nothing changes."""
    async with mirror.in_use():
        original = await mirror.commit(commit)
        parent = next(iter(original.parents), None)
        text = original.message if message is None else message
        return await replay(mirror, onto, parent, commit, text, original.author, committer)


async def revert(
    mirror: Mirror,
    onto: str,
    before: str,
    after: str,
    message: str,
    author: Identity,
    committer: Identity,
) -> str | Conflict:
    """Undo before..after as one commit. Gives `onto` if nothing changes."""
    async with mirror.in_use():
        return await replay(mirror, onto, after, before, message, author, committer)


async def rebase(mirror: Mirror, onto: str, head: str, committer: Identity) -> str | Conflict:
    """Like `git rebase`, except that losing a change made inside a merge is a Conflict."""
    async with mirror.in_use():
        if await mirror.merge_base(onto, head) is None:
            return Conflict(0, ())
        order = ("--topo-order", "--reverse")
        commits = await mirror.log(*order, "--cherry-pick", "--right-only", f"{onto}...{head}")
        tip = await pick_each(mirror, onto, commits, committer, reuse=True)
        if isinstance(tip, Conflict) or all(len(commit.parents) < 2 for commit in commits):
            return tip
        merged = await merged_tree(mirror, onto, head)
        return merged if isinstance(merged, Conflict) else await expect_tree(mirror, tip, merged)


async def pick_each(
    mirror: Mirror, onto: str, commits: Sequence[Commit], committer: Identity, *, reuse: bool
) -> str | Conflict:
    """Copy all but the merges. With `reuse`, a commit that is already in place is kept."""
    tip = onto
    for commit in commits:
        if reuse and commit.parents == (tip,):
            tip = commit.sha
        elif len(commit.parents) < 2:
            parent = next(iter(commit.parents), None)
            copy = await replay(
                mirror, tip, parent, commit.sha, commit.message, commit.author, committer
            )
            if isinstance(copy, Conflict):
                return copy
            tip = copy
    return tip


async def expect_tree(mirror: Mirror, commit: str, tree: str) -> str | Conflict:
    """The commit if it has this tree, or else a Conflict over the files that differ."""
    if await mirror.tree(commit) == tree:
        return commit
    return Conflict(0, await mirror.differing_files(commit, tree))


async def replay(
    mirror: Mirror,
    onto: str,
    old: str | None,
    new: str,
    message: str,
    author: Identity,
    committer: Identity,
) -> str | Conflict:
    """Apply the difference from `old` to `new` as one commit. Gives `onto` if nothing changes."""
    tree = await replayed_tree(mirror, onto, old, new)
    if isinstance(tree, Conflict):
        return tree
    if tree == await mirror.tree(onto):
        return onto
    return await commit_tree(mirror, tree, [onto], message, author, committer)
