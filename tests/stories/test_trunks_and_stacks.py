"""A branch with a PR of its own may be a stack's, or a long-lived one. The bot never guesses."""

import re

import pytest

from bot.gate.stacks import names_a_version
from tests.harness import REQUIRE_TEST, failure, failures, progress

long = pytest.mark.long


def standing_pr(team, branch="winter", **fields):
    """The branch has work of its own, and a PR that would carry it into main."""
    return team.green_pr({"unreleased": "1"}, branch=branch, **fields)


def version_branch(team, repo, branch="2.x"):
    standing = standing_pr(team, branch)
    repo.open_pr({"earlier": "1"}, base=branch).merge()
    repo.check(standing.head)
    return standing


def offered(pr):
    """The two lines to paste."""
    return re.findall(r"^- `(@trunkline .*?)`", failures(pr)[-1], re.MULTILINE)


@pytest.mark.parametrize("branch", ["2.x", pytest.param("winter", marks=long)])
async def test_a_fix_lands_on_the_branch_that_has_taken_prs(team, repo, branch):
    standing = version_branch(team, repo, branch)
    fix = team.green_pr({"fix": "1"}, base=branch)
    await team.merge(fix)
    await team.run_ci()

    assert f"into `{branch}`." in progress(fix)
    assert "fix" in repo.files(branch)
    assert not {"fix", "earlier", "unreleased"} & set(repo.files())
    assert (standing.state, standing.replies()) == ("open", [])


def by_another(team, repo):
    standing_pr(team, by="admin")


def with_a_second_fix(team, repo):
    standing_pr(team)
    repo.open_pr({"other": "1"}, base="winter")


def with_a_fix_that_was_pushed_and_closed(team, repo):
    standing_pr(team)
    repo.open_pr({"other": "1"}, base="winter").edit(state="closed")


def pushed_to_by_another(team, repo):
    repo.check(standing_pr(team).commit({"more": "1"}, by="admin"))


def holding_anothers_commit(team, repo):
    repo.check(standing_pr(team).commit({"more": "1"}, author=("Ada", "ada@example.com")))


def merged_before(team, repo):
    standing_pr(team).merge()
    team.green_pr({"later": "1"}, branch="winter", onto="winter")


def begun_long_ago(team, repo):
    standing_pr(team)
    team.clock.now += 15 * 86_400


def named_like_a_version(team, repo):
    standing_pr(team, "v2.1")


@pytest.mark.parametrize(
    ("prepare", "doubt"),
    [
        (by_another, "different authors"),
        pytest.param(named_like_a_version, "named like a version", marks=long),
        pytest.param(begun_long_ago, "two weeks old", marks=long),
        pytest.param(with_a_second_fix, "other PRs", marks=long),
        pytest.param(with_a_fix_that_was_pushed_and_closed, "other PRs", marks=long),
        pytest.param(pushed_to_by_another, "others have worked on it", marks=long),
        pytest.param(holding_anothers_commit, "others have worked on it", marks=long),
        pytest.param(merged_before, "outlived an earlier PR", marks=long),
    ],
)
async def test_in_doubt_it_asks_and_does_nothing(team, repo, prepare, doubt):
    prepare(team, repo)
    base = "winter" if repo.tip("winter") else "v2.1"
    fix = team.green_pr({"fix": "1"}, base=base)
    before = repo.branches()
    await team.merge(fix, options="-g -p 3")

    assert doubt in failure(fix)
    assert offered(fix) == [f"@trunkline merge -g -p 3 --{it}" for it in ("stack", "no-stack")]
    assert repo.branches() == before


@pytest.mark.parametrize(("choice", "trunk"), [pytest.param(0, "main", marks=long), (1, "winter")])
async def test_each_offered_line_lands_what_it_said(team, repo, choice, trunk):
    standing = standing_pr(team, by="admin")
    fix = team.green_pr({"fix": "1"}, base="winter")
    await team.merge(fix)
    assert "together with #1 below it in the stack, on `main`" in failure(fix)
    await team.say(fix, offered(fix)[choice])
    await team.run_ci()

    assert {"fix", "unreleased"} <= set(repo.files(trunk))
    assert ("unreleased" in repo.files()) == (standing.state == "merged") == (trunk == "main")


@long
async def test_a_stack_for_a_version_branch_stops_at_that_branch(team, repo):
    standing = version_branch(team, repo)
    low = team.green_pr({"low": "1"}, base="2.x", by="admin")
    high = team.green_pr({"high": "1"}, base=low.branch)
    await team.merge(low, options="--stack")
    assert f"#{standing.number} needs a command of its own" in failure(low)
    await team.merge(high, options="--stack")
    assert f"into `2.x`, together with #{low.number} below it" in progress(high)
    await team.run_ci()

    assert {"low", "high"} <= set(repo.files("2.x"))
    assert "unreleased" not in repo.files()


@long
async def test_githubs_own_stack_is_a_sign_whoever_wrote_it(team, repo):
    low = standing_pr(team, by="admin")
    high = team.green_pr({"high": "1"}, base=low.branch)
    repo.api("maintainer", "POST", "stacks", {"pull_requests": [low.number, high.number]})
    await team.merge(high)
    assert "into `main`, together with #1" in progress(high)


@long
async def test_a_branch_on_which_the_bot_pushed_a_squash_is_a_trunk(team, repo):
    team.configure(REQUIRE_TEST + "merge: {method: squash, land: push}")
    standing_pr(team)
    for name, options in ("first", "--no-stack"), ("second", ""):
        await team.merge(team.green_pr({name: "1"}, base="winter"), options=options)
        await team.run_ci()
    assert {"first", "second"} <= set(repo.files("winter"))
    assert "unreleased" not in repo.files()


@long
async def test_try_asks_too_and_names_what_it_tests(team, repo):
    standing_pr(team, "2.x")
    fix = team.green_pr({"fix": "1"}, base="2.x")
    await team.say(fix, "@trunkline try")
    assert "`@trunkline try --no-stack` for this PR alone, on `2.x`" in fix.replies("Try failed")[0]
    assert not team.candidates()
    await team.say(fix, "@trunkline try --stack")
    assert "on top of `main`, together with #1 below it" in fix.replies("Try started")[0]


@long
@pytest.mark.parametrize(("branch", "fix_by"), [("2.x", None), ("winter", "admin")])
async def test_a_branch_that_may_be_a_trunk_is_not_rebased(team, repo, branch, fix_by):
    standing = standing_pr(team, branch)
    if fix_by:
        repo.open_pr({"fix": "1"}, base=branch, by=fix_by)
    head = standing.head
    await team.say(standing, "@trunkline rebase")
    assert standing.replies("I do not rewrite it")
    assert repo.tip(branch) == head


@long
@pytest.mark.parametrize("case", ["took PRs", "another's fix", "version"])
async def test_landing_the_standing_pr_leaves_its_branch_and_the_fixes_for_it(team, repo, case):
    team.configure(REQUIRE_TEST + "merge: {method: squash, land: push}")
    branch = "2.x" if case == "version" else "winter"
    standing = (
        version_branch(team, repo, branch) if case == "took PRs" else standing_pr(team, branch)
    )
    by = "admin" if case == "another's fix" else "maintainer"
    fixes = [repo.open_pr({"fix": "1"}, base=branch, by=by)] if case != "version" else []
    repo.api("admin", "PATCH", "", {"delete_branch_on_merge": True})
    await team.merge(standing)
    await team.run_ci()

    assert "unreleased" in repo.files()
    assert repo.tip(branch) == standing.head
    assert all((fix.state, fix.pull.base) == ("open", branch) for fix in fixes)


@long
@pytest.mark.parametrize("land", ["push", "api"])
async def test_what_is_left_of_a_squashed_chain_cannot_keep_a_file_that_it_deletes(
    team, repo, land
):
    team.configure(REQUIRE_TEST + f"merge: {{method: squash, land: {land}}}")
    low = team.green_pr({"draft": "1", "low": "1"}, message="Lower work")
    high = team.green_pr({"draft": None, "high": "1"}, base=low.branch)
    for pr in low, high:
        await team.merge(pr)
        await team.run_ci()

    if land == "api":
        assert "rebase it on the trunk" in failure(high)
    else:
        assert {"draft", "low", "high"} & set(repo.files()) == {"low", "high"}
        assert "Lower work" not in repo.log()[0].message


@long
@pytest.mark.parametrize("branch", ["winter", "beta", "gh-pages"])
async def test_a_branch_that_ci_or_custom_treats_as_a_trunk_is_one(team, repo, branch):
    workflow = "on: {push: {branches: [main, winter, 'change-*']}}\njobs: {deploy: {}}"
    repo.commit("main", {".github/workflows/deploy.yml": workflow})
    standing_pr(team, branch)
    fix = team.green_pr({"fix": "1"}, base=branch)
    low = team.green_pr({"low": "1"})
    high = team.green_pr({"high": "1"}, base=low.branch)
    await team.merge(fix, high)
    assert f"into `{branch}`." in progress(fix)
    assert "into `main`, together with" in progress(high)


@long
@pytest.mark.parametrize("covered", ["~ALL", "refs/heads/change-*"])
async def test_a_rule_makes_a_trunk_unless_it_is_for_every_branch(team, repo, covered):
    repo.ruleset({"type": "non_fast_forward"}, branch=covered, bypass="always")
    low = team.green_pr({"low": "1"})
    high = team.green_pr({"high": "1"}, base=low.branch)
    await team.merge(high)
    await team.run_ci()
    assert {"low", "high"} <= set(repo.files("main" if covered == "~ALL" else low.branch))
    assert ("low" in repo.files()) == (covered == "~ALL")


@long
async def test_a_repeated_merge_is_not_asked_what_the_first_one_answered(team, repo):
    version_branch(team, repo)
    low = team.green_pr({"low": "1"}, base="2.x", by="admin")
    high = repo.open_pr({"high": "1"}, base=low.branch)
    repo.check(low.head, None)
    await team.merge(high, options="--stack")
    await team.merge(low, high)
    assert all(pr.replies("already being merged") for pr in (low, high))


def test_names_that_are_a_reason_to_ask():
    versions = "2.x v3 1.4-stable 3.12 stable-2.9 support/old maint-5.36 7.0.X REL_16 branch-3.5"
    versions += " v2-dev 2.0-beta v5-next hotfix/1.2 3.x-legacy 1.x-main release-notes"
    assert all(map(names_a_version, versions.split()))
    topics = "123 123-fix-it fix-2.x dependabot/npm/left-pad-1.3.0 patch-1 dev/ada/cache"
    assert not any(map(names_a_version, topics.split()))


@long
async def test_a_standing_pr_can_be_merged_after_the_bot_has_landed_a_fix_on_its_branch(team, repo):
    standing = version_branch(team, repo)
    await team.merge(team.green_pr({"fix": "1"}, base="2.x"))
    await team.run_ci()
    repo.check(standing.head)
    await team.merge(standing)
    await team.run_ci()

    assert (standing.state, failures(standing)) == ("merged", [])


@long
async def test_a_fresh_push_lower_in_a_stack_is_offered_no_line_that_cannot_work(team, repo):
    lower = standing_pr(team)
    upper = team.green_pr({"fix": "1"}, base="winter")
    repo.check(lower.commit({"more": "1"}, by="admin"))
    team.clock.now += 2
    upper.comment("@trunkline merge --stack")
    await team.bot.settle()
    assert "just before the command" in failure(upper) and "--sha" not in failure(upper)

    await team.merge(upper, options="--stack")
    assert upper.replies("Merge started")
