"""Three-way merges and new commits, made without a work tree."""

from collections.abc import Sequence

from bot.git.formats import commit_object, decode, fields
from bot.git.mirror import Mirror
from bot.git.model import Conflict, Identity
from bot.git.repository import remember

_NOBODY = Identity("stand-in", "")


async def commit_tree(
    mirror: Mirror,
    tree: str,
    parents: Sequence[str],
    message: str,
    author: Identity,
    committer: Identity,
) -> str:
    content = commit_object(tree, parents, message, author, committer)
    result = await mirror.ask("hash-object", "-t", "commit", "-w", "--stdin", feed=content)
    sha = decode(result.output).strip()
    remember(mirror.headers, sha, (tree, tuple(parents)))
    return sha


async def stand_in(mirror: Mirror, tree: str, parents: Sequence[str]) -> str:
    """A commit that never leaves the mirror, made to steer a merge to a chosen base."""
    return await commit_tree(mirror, tree, parents, "stand-in", _NOBODY, _NOBODY)


async def merged_tree(mirror: Mirror, ours: str, theirs: str) -> str | Conflict:
    """The tree that merging two commits gives."""
    await mirror.load(ours, theirs)
    if ours in await mirror.parents(theirs):
        return await mirror.tree(theirs)
    return await _merge(mirror, ours, theirs)


async def replayed_tree(mirror: Mirror, onto: str, old: str | None, new: str) -> str | Conflict:
    """The tree of `onto` with the difference from `old` (None: nothing) to `new` applied."""
    await mirror.load(onto, new, *filter(None, [old]))
    tree, new_tree = await mirror.tree(onto), await mirror.tree(new)
    if old and await mirror.tree(old) == tree:
        return new_tree
    # Git 2.39 has no --merge-base, so both sides are made children of the base.
    base = (old,) if old else ()
    if await mirror.parents(new) != base:
        new = await stand_in(mirror, new_tree, base)
    ours = await stand_in(mirror, tree, base)
    return await _merge(mirror, ours, new, "--allow-unrelated-histories")


async def _merge(mirror: Mirror, ours: str, theirs: str, *options: str) -> str | Conflict:
    layout = ("--write-tree", "-z", "--name-only", "--no-messages")
    arguments = ("merge-tree", *layout, *options, ours, theirs)
    result = await mirror.ask(*arguments, ok=(0, 1, 128))
    if "refusing to merge unrelated histories" in result.errors:
        return Conflict(0, ())
    if not result.output:
        raise mirror.failure("merge-tree", result)
    tree, *files = fields(result.output)
    if not result.status:
        return tree
    # Git moves a file that is in a folder's way to "NAME~COMMIT".
    names = (name.removesuffix(f"~{ours}").removesuffix(f"~{theirs}") for name in files)
    return Conflict(0, tuple(dict.fromkeys(names)))
