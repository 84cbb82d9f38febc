"""Repositories that are older or odder than git's defaults, pushed as they are."""

import os

from tests.sandbox.conftest import Clone


async def test_names_that_are_not_utf8_and_zero_padded_modes_land(team, repo, github, tmp_path):
    git = Clone(github, tmp_path / "clone")
    git.folder.mkdir()
    await git("clone", "-q", "--template=", git.url(github.tokens["maintainer"]), ".")
    await git.commit("old/a.txt")
    rows = [line.split() for line in (await git("ls-tree", "HEAD")).splitlines()]
    padded = b"".join(
        f"{mode} {name}\0".encode() + bytes.fromhex(sha) for mode, _, sha, name in rows
    )
    assert b"040000 old" in padded
    (tmp_path / "tree").write_bytes(padded)
    tree = await git("hash-object", "-w", "-t", "tree", "--literally", str(tmp_path / "tree"))
    old = await git("commit-tree", tree, "-p", "HEAD~", "-m", "Import")
    await git("push", "-q", "origin", f"{old}:refs/heads/main")
    assert "old/a.txt" in repo.files()

    latin = os.fsdecode(b"old/caf\xe9.txt")
    pr = repo.open_pr({latin: "1"}, message="Add a menu")
    repo.check(pr.head)
    team.move_trunk()
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged"
    assert {latin, "old/a.txt"} <= repo.files().keys()
    listed = repo.api("admin", "GET", f"pulls/{pr.number}/files")
    assert [it["filename"] for it in listed] == ["old/caf\ufffd.txt"]
