"""What GitHub keeps from the App: for want of a permission, or because the server is old."""

import math

import pytest

from tests.harness import failure, failures, progress, required_checks, reviews

long = pytest.mark.long
NOT_NEEDED = (
    "CheckSuite.app",
    "CheckRun.permalink",
    "WorkflowRun.url",
    "StatusContext.targetUrl",
    "PullRequest.isMergeQueueEnabled",
    "PullRequest.maintainerCanModify",
    "PullRequest.reviewThreads",
    "GitActor.user",
    "Repository.mergeCommitTitle",
    "Repository.squashMergeCommitMessage",
    "StatusCheckRollupContextConnection.checkRunCountsByState",
)
MAY_BE_HIDDEN = (
    "PullRequest.headRepository",
    "Commit.associatedPullRequests",
    "PullRequestReview.commit",
    "StatusContext.creator",
)


@pytest.mark.parametrize(
    "how", ["forbidden", *(pytest.param(it, marks=long) for it in ("failing", "absent"))]
)
async def test_fields_that_a_merge_does_not_need_stop_none(team, repo, github, bot, how):
    github.faults.spoil(how, *NOT_NEEDED, *(MAY_BE_HIDDEN if how == "forbidden" else ()))
    pr = team.green_pr({"a.py": "1"})
    repo.status(pr.head, context="style")
    pr.review()
    await team.merge(pr)
    await bot.wait(120)
    await team.run_ci()
    assert pr.state == "merged", pr.replies()


@long
async def test_hidden_conversations_stop_a_merge_only_where_a_rule_asks(team, repo, github):
    pr = team.green_pr({"a.py": "1"})
    repo.ruleset(reviews(0, required_review_thread_resolution=True), bypass="always")
    github.faults.spoil("forbidden", "PullRequest.reviewThreads")
    await team.merge(pr)
    assert "review conversations" in failure(pr)


@pytest.mark.parametrize(
    ("permission", "named"),
    [
        ("statuses", "Commit statuses: read"),
        pytest.param("checks", "Checks: read", marks=long),
        pytest.param("actions", "Actions: read", marks=long),
        pytest.param("pull_requests", "Pull requests: read", marks=long),
    ],
)
async def test_a_missing_permission_is_named_at_once(team, repo, github, permission, named):
    repo.commit("main", {".github/workflows/ci.yml": "on: pull_request\njobs: {test: {}}"})
    github.ci.enable()
    pr = repo.open_pr({"a.py": "1"})
    github.set_permissions(**{permission: None})
    await team.merge(pr)
    assert f"the App needs the permission {named}" in failure(pr)


@long
async def test_a_permission_for_a_rest_call_is_named_too(team, repo, github):
    github.add_team("core", "maintainer")
    pr = team.green_pr({"a.py": "1"})
    repo.protect(restrictions={"teams": ["core"], "apps": ["trunkline"]})
    github.set_permissions(members=None)
    await team.merge(pr)
    assert "the App needs the permission Members: read" in failure(pr)


@long
async def test_a_permission_that_is_taken_away_ends_the_wait(team, repo, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.set_permissions(statuses=None)
    await bot.wait(180, steps=3)
    assert "Commit statuses: read" in failure(pr)


@long
async def test_a_permission_that_was_granted_unheard_is_used(team, repo, github, bot):
    github.set_permissions(statuses=None)
    await bot.wait(90)
    github.installation().permissions["statuses"] = "read"
    pr = await team.queued_pr({"a.py": "1"})
    assert failures(pr) == []


@long
async def test_an_enterprise_server_without_rulesets_or_an_activity_log(team, github, bot):
    github.world.enterprise_version = "3.9.0"
    github.faults.fail("GET .*/(rules/branches|activity)", 404, times=math.inf)
    pr = team.green_pr({"a.py": "1"})
    await bot.settle()
    pr.review()  # with no log, only that or `--sha` shows which head was meant
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged", pr.replies()


@long
@pytest.mark.parametrize("version", [None, "3.11.0", "3.19.1"])
async def test_elsewhere_rules_that_cannot_be_found_let_nothing_in(team, repo, github, version):
    github.world.enterprise_version = version
    github.faults.fail("GET .*/rules/branches", 404, times=math.inf)
    pr = team.green_pr({"a.py": "1"})
    repo.ruleset(reviews(0), required_checks("audit"), bypass="always")
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "open"


@long
async def test_a_server_that_lacks_a_needed_field_is_called_too_old(team, github):
    github.faults.spoil("absent", "PullRequest.reviewDecision")
    pr = team.green_pr({"a.py": "1"})
    await team.merge(pr)
    assert "too old" in failure(pr)
    assert "reviewDecision" in failure(pr)


@long
async def test_githubs_word_on_code_owners_needs_no_sight_of_teams(team, repo, github):
    github.add_team("core", "reviewer")
    repo.commit("main", {"CODEOWNERS": "* @demo/core"})
    pr = repo.open_pr({"a.py": "1"})
    repo.ruleset(reviews(require_code_owner_review=True))
    github.set_permissions(members=None)
    repo.check(pr.head)
    pr.review()
    await team.merge(pr)
    assert pr.state == "merged", pr.replies()


@long
async def test_an_objection_stands_though_its_author_is_hidden(team, github):
    pr = team.green_pr({"a.py": "1"})
    pr.review("REQUEST_CHANGES")
    github.faults.spoil("forbidden", "PullRequestReview.author")
    await team.merge(pr)
    await team.run_ci()
    assert "requested changes" in failure(pr).lower()


@long
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("permission", ["contents", "pull_requests"])
async def test_a_queue_that_the_app_may_no_longer_read_is_told_why(
    team, github, bot, permission, restarts
):
    pr = await team.queued_pr({"a.py": "1"})
    github.set_permissions(**{permission: None})
    if restarts:
        await bot.restart()
    await bot.wait(300, steps=10)
    assert "the App needs the permission" in failure(pr)


@long
async def test_a_queue_that_cannot_catch_up_after_a_restart_says_so_and_gives_up(team, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.spoil("failing", "Repository.pullRequests")
    await bot.restart()
    await bot.wait(180, steps=3)
    assert "could not answer a query" in progress(pr)
    await bot.wait(7 * 86400, steps=2)
    assert "could not answer a query" in failure(pr)
