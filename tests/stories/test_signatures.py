"""Where commits must be signed, the bot lands what GitHub accepts and signs, and nothing else."""

import pytest

from tests.harness import REQUIRE_TEST, failure, required_checks
from tests.stories.test_revert import REVERT, own_prs

long = pytest.mark.long
SIGNATURES = {"type": "required_signatures"}


def signed_pr(team, repo, name="a", onto=None, **fields):
    fields = {"head": name, "base": "main", "title": "Signed"} | fields
    repo.check(repo.commit(name, {name: "1"}, signed=True, onto=onto or repo.log()[-1].sha))
    return repo.pr(repo.api("maintainer", "POST", "pulls", fields)["number"])


def all_signed_since(repo, start):
    added = {commit.sha for commit in repo.repo.git.commits(repo.sha(), [start])}
    return bool(added) and added <= repo.repo.git.signed


def classic(repo):
    repo.protect()
    repo.api("admin", "POST", "branches/main/protection/required_signatures")


@pytest.mark.parametrize(
    "protect",
    [
        lambda repo: repo.ruleset(SIGNATURES, bypass="always"),
        pytest.param(lambda repo: repo.ruleset(SIGNATURES), marks=long),
        pytest.param(classic, marks=long),
    ],
    ids=["bypass", "ruleset", "classic"],
)
async def test_a_stack_of_signed_commits_lands_by_signed_merge_commits(team, repo, protect):
    start, low = repo.sha(), signed_pr(team, repo)
    high = signed_pr(team, repo, "b", onto="a", base="a")
    protect(repo)
    await team.merge(high)
    await team.run_ci()
    assert (low.state, high.state) == ("merged", "merged")
    assert all_signed_since(repo, start)


@long
async def test_githubs_update_of_the_pr_is_signed_too(team, repo, bot):
    start, pr = repo.sha(), signed_pr(team, repo)
    repo.ruleset(SIGNATURES, required_checks("test", strict=True))
    await team.merge(pr)
    repo.check(pr.head)
    await bot.wait(5)
    assert pr.state == "merged"
    assert all_signed_since(repo, start)


async def test_an_unsigned_commit_is_named_at_the_command(team, repo):
    pr = signed_pr(team, repo)
    unsigned = pr.commit({"b": "1"})
    repo.check(pr.commit({"c": "1"}, signed=True))
    repo.ruleset(SIGNATURES, bypass="always")
    await team.merge(pr)
    assert f"no signature on `{unsigned[:7]}`." in failure(pr)
    assert not team.candidates()


@long
@pytest.mark.parametrize(
    ("merge", "bypass", "by", "cause"),
    [
        ("method: squash", None, "maintainer", "only a PR's author squash"),
        ("method: squash", "always", "admin", "only the PR's author may"),
        ("method: squash", "always", "maintainer", None),
        ("method: rebase", "always", "maintainer", "cannot sign those that it rebases"),
        ("land: push", "always", "maintainer", "those that I push are not signed"),
    ],
)
async def test_other_routes_land_signed_or_give_the_cause(team, repo, merge, bypass, by, cause):
    team.configure(REQUIRE_TEST + f"merge: {{{merge}}}")
    start, pr = repo.sha(), signed_pr(team, repo)
    repo.ruleset(SIGNATURES, bypass=bypass)
    await team.say(pr, "@trunkline merge", by=by)
    if cause:
        assert cause in failure(pr)
        assert not team.candidates()
    else:
        await team.run_ci()
        assert all_signed_since(repo, start)


@long
@pytest.mark.parametrize("command", ["rebase", "merge -r"])
async def test_a_rebase_that_would_drop_the_signatures_is_refused(team, repo, command):
    pr = signed_pr(team, repo)
    head = pr.head
    repo.ruleset(SIGNATURES)
    await team.say(pr, f"@trunkline {command}")
    assert pr.replies("would not be signed")
    assert pr.head == head


@long
async def test_a_revert_goes_through_a_pr_that_github_squashes_and_signs(team, repo):
    start, pr = repo.sha(), signed_pr(team, repo)
    pr.merge()
    repo.ruleset(SIGNATURES)
    await team.say(pr, REVERT, by="admin")
    await team.run_ci()
    assert [revert.state for revert in own_prs(repo, "revert")] == ["merged"]
    assert all_signed_since(repo, start)


@long
async def test_a_rule_on_every_branch_has_the_pr_tested_in_place(team, repo, bot):
    pr = signed_pr(team, repo, onto="main")
    start = repo.commit("main", {"trunk": "1"}, signed=True)
    repo.ruleset(SIGNATURES, branch="~ALL")
    await team.merge(pr)
    assert pr.state == "open"
    team.clock.now += 1
    repo.check(pr.head)
    await bot.wait(5)
    assert (pr.state, repo.tree()) == ("merged", repo.tree(pr.head))
    assert all_signed_since(repo, start)
