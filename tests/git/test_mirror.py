import asyncio
import os
import shutil
import subprocess

import pytest

from bot.git.build import commit_tree
from bot.git.errors import GitError, NotFetched
from bot.git.mirror import Mirror
from bot.git.model import Commit
from tests.git.origin import AUTHOR, BOT, ENVIRONMENT, Origin, token


async def test_a_branch_is_followed_through_a_rewind_and_a_deletion(origin, mirror, base):
    tip = origin.commit("main", {"a": "2"}, base)
    assert await mirror.fetch_branch("main") == tip
    origin.git("update-ref", "refs/heads/main", base)
    assert await mirror.fetch_branch("main") == base
    origin.git("update-ref", "-d", "refs/heads/main")
    origin.git("tag", "refs/heads/main", base)
    assert await mirror.fetch_branch("main") is None


@pytest.mark.parametrize("name", ["--upload-pack=x", "+plus", "it's/é\udcff", "corrupt"])
async def test_odd_branch_names_are_only_names(origin, mirror, base, name):
    assert await mirror.fetch_branch(name) is None
    await mirror.push(name, base, expected=None)
    assert await mirror.fetch_branch(name) == origin.tip(name) == base


async def test_refspecs_and_revisions_are_not_names(mirror, base):
    for name in ["*", "main:x", "main^", "", "../x", "a\0"]:
        assert await mirror.fetch_branch(name) is None
    with pytest.raises(ValueError, match="not a full git object id"):
        await mirror.ensure("--all")


async def test_ensure_uses_the_network_only_for_what_is_missing(origin, mirror, base):
    head = origin.commit("pr", {"a": "2"}, base)
    with pytest.raises(NotFetched):
        await mirror.tree(head)
    with pytest.raises(NotFetched):
        await mirror.ensure("1" * 40)
    await mirror.ensure(base, head)

    restarted = Mirror(mirror.path, "/nowhere", token)
    await restarted.ensure(base, head)
    assert await restarted.parents(head) == (base,)


async def test_files_are_read_up_to_a_limit(origin, mirror):
    files = {"d/big": "x" * 500_000, "d/\udcff\n": b"\xff\0\n", "d/e/f": "", "d/*": "", ":(x": "y"}
    head = origin.commit("main", files)
    await mirror.ensure(head)

    assert await mirror.read_folder(head, "d", 4) == {
        "d/*": b"",
        "d/big": b"xxxxx",
        "d/\udcff\n": b"\xff\0\n",
    }
    assert await mirror.read_folder(head, "", 4) == {":(x": b"y"}
    assert await mirror.read_folder(head, "absent", 4) == {}
    assert await mirror.read_file(head, ":(x", 1) == b"y"
    assert [await mirror.read_file(head, path, 9) for path in ("d", "d/b*", "z")] == [None] * 3


async def test_history_of_a_pull_request(origin, mirror, base):
    trunk = origin.commit("main", {"b": "2"}, base)
    first = origin.commit("pr", {"a": None, "moved": "1\n"}, base, message="caf\udce9\n")
    head = origin.commit("pr", {"c": ""}, first)
    stranger = origin.commit("other", {"z": ""})
    await mirror.ensure(trunk, head, stranger)

    assert await mirror.changed_files(trunk, head) == ("a", "c", "moved")
    assert await mirror.changed_files(trunk, stranger) == ("z",)
    assert await mirror.commits(trunk, head) == (
        Commit(first, (base,), AUTHOR, "caf\udce9\n"),
        Commit(head, (first,), AUTHOR, "A change"),
    )
    assert await mirror.merge_base(trunk, head) == base
    assert await mirror.merge_base(trunk, stranger) is None
    assert await mirror.is_ancestor(base, head)
    assert not await mirror.is_ancestor(head, base)


@pytest.mark.parametrize("by_id", [False, True])
async def test_a_sha256_repository_works(tmp_path, by_id):
    origin = Origin(tmp_path / "origin", "--object-format=sha256")
    mirror = Mirror(tmp_path / "mirror", str(origin.path), token)
    head = origin.commit("main", {"a": "1"})
    await (mirror.ensure(head) if by_id else mirror.fetch_branch("main"))
    await mirror.push("copy", head, expected=None)
    assert origin.tip("copy") == head


def overwrite(paths, content):
    for path in list(paths):
        path.unlink()
        if content is not None:
            path.write_bytes(content)


def leave_locks(folder):
    for ref in list(folder.glob("refs/fetched/*/*")):
        ref.with_suffix(".lock").touch()


def spoil_pack(folder, pattern, spoil):
    subprocess.run(["git", "repack", "-adq"], cwd=folder, env=ENVIRONMENT, check=True)
    path = next(folder.glob(f"objects/pack/{pattern}"))
    overwrite([path], spoil(path.read_bytes()))


DAMAGE = {
    "short pack": lambda folder: spoil_pack(folder, "*.pack", lambda pack: pack[:40]),
    "garbled index": lambda folder: spoil_pack(folder, "*.idx", lambda index: index[::-1]),
    "garbled pack": lambda folder: spoil_pack(
        folder, "*.pack", lambda pack: pack[:12] + pack[12:-20][::-1] + pack[-20:]
    ),
    "vanished": shutil.rmtree,
    "no object folder": lambda folder: shutil.rmtree(folder / "objects"),
    "lost objects": lambda folder: overwrite(folder.glob("objects/??/*"), None),
    "empty objects": lambda folder: overwrite(folder.glob("objects/??/*"), b""),
    "garbled objects": lambda folder: overwrite(folder.glob("objects/??/*"), b"junk" * 9),
    "garbled refs": lambda folder: overwrite(folder.glob("refs/fetched/*/*"), b"junk"),
    "garbled config": lambda folder: overwrite([folder / "config"], b"[[\0"),
    "stale locks": leave_locks,
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_a_damaged_mirror_works_by_the_second_attempt(origin, mirror, base, damage):
    tip = origin.commit("main", {"a": "2"}, base)
    DAMAGE[damage](mirror.path)

    async def attempt():
        return await mirror.fetch_branch("main"), await mirror.read_file(tip, "b", 9)

    try:
        seen = await attempt()
    except GitError:
        seen = await attempt()
    assert seen == (tip, b"1\n")


@pytest.mark.parametrize("lost", [":a", "^{tree}"])
async def test_a_lost_file_is_never_reported_as_absent(origin, mirror, base, lost):
    name = origin.git("rev-parse", base + lost)
    (mirror.path / "objects" / name[:2] / name[2:]).unlink()
    with pytest.raises(GitError):
        await mirror.read_file(base, "a", 9)
    await mirror.ensure(base)
    assert await mirror.read_file(base, "a", 9) == b"1\n"


async def test_tidying_drops_old_commits_and_spares_work_in_progress(origin, mirror, base):
    old = origin.commit("pr", {"old": "x"}, base)
    await mirror.ensure(old)
    (mirror.path / "refs/fetched/1").mkdir()
    next(mirror.path.glob(f"refs/fetched/*/{old}")).rename(mirror.path / "refs/fetched/1" / old)
    for path in mirror.path.glob("objects/*/*"):
        os.utime(path, (1, 1))
    built = await commit_tree(mirror, await mirror.tree(base), [base], "Built", BOT, BOT)

    await asyncio.gather(mirror.tidy(), *(mirror.fetch_branch("main") for _ in range(4)))

    assert await mirror.parents(built) == (base,)
    with pytest.raises(NotFetched):
        await mirror.tree(old)


async def test_the_machines_git_settings_are_ignored(monkeypatch, tmp_path, origin, mirror):
    head = origin.commit("main", {"a": "1"})
    (tmp_path / ".gitconfig").write_text("[[broken")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "absent"))
    assert await mirror.fetch_branch("main") == head
