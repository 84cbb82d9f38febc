"""A PR's head also has workflow runs that are not its CI."""

import pytest

from tests.harness import failures

WORKFLOWS = {
    ".github/workflows/ci.yml": "on: [pull_request, workflow_dispatch]\njobs: {test: {}}",
    ".github/workflows/thanks.yml": "on: pull_request_review\njobs: {thank: {}}",
}


@pytest.fixture
def pr(team, repo, github):
    repo.commit("main", WORKFLOWS, by="admin")
    github.ci.enable()
    return repo.open_pr({"a.py": "1"})


def finish(github, event, conclusion="success"):
    (job,) = [job for job in github.ci.running if job.event == event]
    job.finish(conclusion)


def dispatch(repo, pr):
    repo.api("maintainer", "POST", "actions/workflows/ci.yml/dispatches", {"ref": pr.branch})


async def test_a_run_that_copilots_review_left_awaiting_approval(team, repo, github, pr):
    github.add_app("copilot-pull-request-reviewer", public=True, pull_requests="write")
    finish(github, "pull_request")
    pr.review("COMMENT", by="copilot-pull-request-reviewer[bot]")
    assert repo.api("admin", "GET", "actions/runs?status=action_required")["total_count"] == 1
    await team.merge(pr)
    assert pr.state == "merged"


async def test_a_run_by_hand_that_failed(team, repo, github, pr):
    dispatch(repo, pr)
    finish(github, "workflow_dispatch", "failure")
    finish(github, "pull_request")
    await team.merge(pr)
    assert (pr.state, failures(pr)) == ("merged", [])


@pytest.mark.long
async def test_a_dynamic_run_that_starts_during_the_wait(team, repo, github, bot, pr):
    await team.merge(pr)
    github.ci.start_dynamic(repo.repo, pr.branch, "Copilot code review")
    await bot.settle()
    finish(github, "pull_request")
    await bot.settle()
    assert pr.state == "merged"


@pytest.mark.long
async def test_a_run_by_hand_does_not_stand_in_for_the_prs_own(team, repo, github, bot, pr):
    await team.merge(pr)
    dispatch(repo, pr)
    finish(github, "workflow_dispatch")
    await bot.wait(120, steps=2)
    assert pr.state == "open"


@pytest.mark.long
async def test_a_job_that_a_review_started_is_not_the_one_success(team, repo, github, bot):
    team.configure("")
    thanks = ".github/workflows/thanks.yml"
    repo.check(repo.commit("main", {thanks: WORKFLOWS[thanks]}))  # the CI is an outside one
    github.ci.enable()
    pr = repo.open_pr({"a.py": "1"})
    pr.review()
    finish(github, "pull_request_review")
    await team.merge(pr)
    await bot.wait(180, steps=3)
    assert pr.state == "open"
    repo.check(pr.head)
    await bot.wait(180, steps=3)
    assert pr.state == "merged"
