import random

import pytest

from bot.sandbox.git.history import History
from bot.sandbox.git.objects import FILE, Signature


async def test_git_reads_what_people_commit_and_they_read_what_git_pushes(repo, git):
    repo.commit("main", {"a/b/c.txt": "1", "a.b": "2", "é x": "3", "README.md": None})
    await git("pull", "-q")
    await git("fsck", "--strict")
    await git.commit("large", random.Random(1).randbytes(1_200_000))  # git sends this in chunks
    await git("push", "-q")
    assert repo.files().keys() == {"a/b/c.txt", "a.b", "é x", "large"}
    assert repo.tree() == await git("rev-parse", "HEAD^{tree}")


@pytest.mark.parametrize("version", [0, 2])
async def test_a_forks_commits_can_be_fetched_from_upstream_by_ref_and_by_id(repo, git, version):
    pr = repo.open_pr({"a": "1"}, by="outsider")
    first, second = pr.head, pr.commit({"a": "2"})
    for wanted, expected in (first, first), ("refs/pull/1/head", second):
        await git("-c", f"protocol.version={version}", "fetch", "-q", "origin", wanted)
        assert await git("rev-parse", "FETCH_HEAD") == expected


async def test_a_fetch_of_many_branches_arrives_compressed_and_is_served(repo, git):
    for number in range(40):
        repo.commit(f"b{number}", {"a": str(number)})
    await git("fetch", "-q")
    assert await git("rev-parse", "origin/b39") == repo.tip("b39")


async def test_who_may_fetch_and_push(github, git):
    github.add_repo("demo/secret", private=True)
    outsider = github.tokens["outsider"]
    await git("ls-remote", github.web_url + "/demo/app.git")
    assert "not found" in await git("ls-remote", git.url(outsider, "demo/secret"), fails=True)
    assert "denied to outsider" in await git("push", git.url(outsider), "HEAD:x", fails=True)
    assert "Authentication failed" in await git("push", git.url("wrong"), "HEAD:x", fails=True)
    assert "hidden ref" in await git("push", "origin", "HEAD:refs/pull/1/head", fails=True)
    assert "current branch" in await git("push", "origin", ":main", fails=True)


async def test_rules_refuse_pushes_in_githubs_words_and_atomic_pushes_fail_whole(repo, git):
    await git.commit("a")
    repo.protect(required_status_checks={"strict": False, "contexts": ["test"]})
    said = await git("push", fails=True)
    assert "GH006" in said and 'Required status check "test" is expected.' in said
    repo.ruleset({"type": "pull_request"})
    assert "GH013" in await git("push", "--atomic", "origin", "HEAD:side", "HEAD:main", fails=True)
    assert repo.tip("side") is None
    await git("push", "origin", "HEAD:side", "HEAD:main", fails=True)
    assert repo.tip("side")


async def test_an_app_needs_the_workflows_permission_to_push_a_workflow(github, git, app):
    await git.commit(".github/workflows/ci.yml")
    await git("push", git.url(app.token), "HEAD:one")
    github.set_permissions(workflows=None)
    await app.sign_in()
    assert "without `workflows` permission" in await git(
        "push", git.url(app.token), "HEAD:two", fails=True
    )


async def test_pushing_a_merge_marks_the_pull_request_merged_but_a_squashed_copy_does_not(
    repo, git
):
    merged, squashed = repo.open_pr({"a": "1"}), repo.open_pr({"b": "1"})
    await git("fetch", "-q")
    await git("merge", "-q", "--no-ff", "--no-edit", merged.head)
    merge = await git("rev-parse", "HEAD")
    await git.commit("b", b"1")
    await git("push", "-q")
    assert (merged.state, squashed.state) == ("merged", "open")
    assert repo.api("admin", "GET", "pulls/1")["merge_commit_sha"] == merge


def test_ancestry_agrees_with_git_on_random_histories(tmp_path):
    history, who, rng = History(tmp_path), Signature("A", "a@example.com", 1), random.Random(7)
    tree, shas = history.edit_tree(None, {"a": (FILE, history.write("blob", b""))}), []
    for number in range(40):
        parents = rng.sample(shas[-6:], min(len(shas), rng.choice([0, 1, 1, 1, 1, 2, 2, 3])))
        when = Signature(who.name, who.email, number + 1)
        shas.append(history.write_commit(tree, parents, when, when, str(number)))
    for _ in range(40):
        one, other = rng.choices(shas, k=2)
        only = history.git("rev-list", one, f"^{other}").stdout.decode().split()
        bases = history.git("merge-base", "--all", one, other).stdout.decode().split()
        assert sorted(commit.sha for commit in history.commits(one, [other])) == sorted(only)
        assert history.contains(other, one) == (not only)
        assert history.merge_base(one, other) in (bases or [None])
