"""On generated histories, the bare mirror agrees with git in a work tree."""

import random
import subprocess

import pytest

from bot.git.build import Conflict, merged_tree
from bot.git.pick import pick, rebase, revert
from tests.git.origin import BOT

SEEDS = [*range(4), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(4, 300))]


def first_files(rng):
    files = {
        f"{folder}/{name}": (100644, "".join(f"{rng.random()}\n" for _ in range(20)))
        for folder in ("src", "docs", "lib")
        for name in "abc"
    }
    return files | {"logo": (100644, rng.randbytes(40) + b"\0"), "vendor": (160000, "1" * 40)}


def edited(rng, files):
    files = dict(files)
    for _ in range(rng.randint(1, 2)):
        path = rng.choice([path for path in files if "/" in path])
        (mode, text), folder = files[path], path.split("/")[0]
        fresh = f"{rng.getrandbits(160):040x}"
        match rng.choice(["edit"] * 5 + ["add", "delete", "move", "folder", "mode", "bin", "sub"]):
            case "edit":
                lines = text.splitlines(keepends=True)
                lines[rng.randrange(len(lines))] = f"{fresh}\n"
                files[path] = (mode, "".join(lines))
            case "add":
                files[f"{folder}/{fresh}"] = (100644, f"{fresh}\n")
            case "delete":
                del files[path]
            case "move":
                files[f"{folder}/{fresh}"] = files.pop(path)
            case "folder":
                files = {name.replace(f"{folder}/", f"{fresh}/"): files[name] for name in files}
            case "mode":
                files[path] = (100755, text)
            case "bin":
                files["logo"] = (100644, rng.randbytes(40) + b"\0")
            case "sub":
                files["vendor"] = (160000, fresh)
    return files


def grow(origin, rng, branch, commits, files, count):
    for _ in range(count):
        before, files = files, edited(rng, files)
        commits = [*commits, origin.commit(branch, dict.fromkeys(before) | files, commits[-1])]
    return commits, files


def in_work_tree(origin, start, *command):
    """The tree that a command leaves, or None if it conflicts."""
    origin.git("checkout", "--quiet", "--force", "--detach", start)
    try:
        origin.git(*command)
    except subprocess.CalledProcessError:
        assert origin.git("ls-files", "--unmerged")
        return None
    return origin.git("write-tree")


async def tree_of(mirror, outcome):
    return None if isinstance(outcome, Conflict) else await mirror.tree(outcome)


@pytest.mark.parametrize("seed", SEEDS)
async def test_merges_picks_reverts_and_rebases_give_the_same_tree(origin, mirror, seed):
    rng = random.Random(seed)
    files = first_files(rng)
    root = origin.commit("main", files)
    trunk, _ = grow(origin, rng, "main", [root], files, 3)
    work, _ = grow(origin, rng, "pr", [root], files, 2)
    onto, head = trunk[-1], work[-1]
    if seed % 2 and (tree := in_work_tree(origin, head, "merge", "--no-commit", trunk[1])):
        head = origin.git("commit-tree", tree, "-p", head, "-p", trunk[1], "-m", "Merge")
    await mirror.ensure(onto, head)

    merged = await merged_tree(mirror, onto, head)
    expected = in_work_tree(origin, onto, "merge", "--no-commit", head)
    assert (None if isinstance(merged, Conflict) else merged) == expected

    picked = await tree_of(mirror, await pick(mirror, onto, head, BOT))
    assert picked == in_work_tree(origin, onto, "cherry-pick", "-n", "-m1", head)

    undone = await revert(mirror, onto, root, trunk[2], "Revert", BOT, BOT)
    as_one = origin.git("commit-tree", f"{trunk[2]}^{{tree}}", "-p", root, "-m", "Range")
    assert await tree_of(mirror, undone) == in_work_tree(origin, onto, "revert", "-n", as_one)

    rebased = await tree_of(mirror, await rebase(mirror, onto, head, BOT))
    by_git = in_work_tree(origin, head, "rebase", onto)
    assert rebased == (by_git if head == work[-1] or by_git == expected else None)


@pytest.mark.parametrize("attribute", ["merge=union", "binary"])
async def test_merge_attributes_have_no_say_in_a_mirror(origin, mirror, attribute):
    root = origin.commit("main", {".gitattributes": f"f {attribute}\n", "f": "a\nb\nc\n"})
    ours = origin.commit("main", {"f": "A\nb\nc\n"}, root)
    union = attribute == "merge=union"
    theirs = origin.commit("pr", {"f": "Z\nb\nc\n" if union else "a\nb\nC\n"}, root)
    await mirror.ensure(ours, theirs)

    assert isinstance(await merged_tree(mirror, ours, theirs), Conflict) == union
    assert (in_work_tree(origin, ours, "merge", theirs) is None) != union
