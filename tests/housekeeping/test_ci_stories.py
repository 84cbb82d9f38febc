import pytest

from bot.sandbox import WRITE
from tests.harness import CONFIG
from tests.housekeeping.helpers import PROBOT, tags, unlabel

WORKFLOW = "name: {}\non: [push, pull_request]\njobs:\n  build: {{}}\n  test: {{}}\n"
SHUT_DOWN = "##[error]The runner has received a shutdown signal."


async def test_a_tag_follows_the_head_until_the_label_or_the_pr_goes(github, repo, bot):
    repo.commit("main", {PROBOT: "ciflow_push_tags: [ciflow/trunk, ciflow/slow]"})
    pr = repo.open_pr({"a": "1"})
    pr.label("ciflow/trunk", "ciflow/slow", "ciflow/typo")
    await bot.settle()
    assert tags(repo) == {"ciflow/trunk/1": pr.head, "ciflow/slow/1": pr.head}
    assert len(pr.replies("No CI starts for `ciflow/typo`")) == 1

    lost_answer = github.faults.fail("git push .*refs/tags", 502, when="after")
    pr.commit({"a": "2"})
    unlabel(repo, pr, "ciflow/slow")
    await bot.settle()
    await bot.wait(5)
    assert lost_answer.hits
    assert tags(repo) == {"ciflow/trunk/1": pr.head}

    pr.edit(state="closed")
    await bot.settle()
    assert tags(repo) == {}


async def test_an_outsiders_commit_is_tagged_only_on_a_writers_word(github, repo, bot, team):
    team.configure("chores: {ci_tags: ciflow/*}\nlabels: {add_on_merge: ciflow/full}")
    github.add_user("friend")
    pr = repo.open_pr({"a": "1"}, by="outsider")
    pr.label("ciflow/trunk")
    pr.review(by="friend")
    repo.commit("dependabot/pip", {"b": "1"})
    borrowed = {"title": "Bump", "head": "dependabot/pip", "base": "main"}
    repo.pr(repo.api("outsider", "POST", "pulls", borrowed)["number"]).label("ciflow/trunk")
    await bot.settle()
    assert tags(repo) == {}

    pr.review()
    await bot.settle()
    assert tags(repo) == {"ciflow/trunk/1": pr.head}

    bot.clock.now += 10
    pr.commit({"a": "unread"}, by="outsider")
    await bot.settle()
    assert tags(repo) == {}
    assert len(pr.replies("approves the head commit")) == 1

    await team.merge(pr, options=f"--sha {pr.head}")
    assert tags(repo) == {"ciflow/trunk/1": pr.head, "ciflow/full/1": pr.head}
    pr.commit({"a": "unread again"}, by="outsider")
    await bot.settle()
    assert tags(repo) == {}


@pytest.mark.long
async def test_infrastructure_failures_are_retried_once_and_closing_cancels_ci(github, repo, bot):
    flows = {f".github/workflows/{name}.yml": WORKFLOW.format(name) for name in ("pull-a", "docs")}
    config = {CONFIG: "chores: {cancel_on_close: true}", PROBOT: "retryable_workflows: [pull]"}
    github.ci.enable()
    repo.commit("main", flows | config)
    pr = repo.open_pr({"a": "1"})

    def running():
        return [job for job in github.ci.running if job.branch != "main"]

    for job in running():
        unlucky = job.name == "build" and job.trigger.event == "pull_request"
        job.finish("failure", SHUT_DOWN if unlucky else "AssertionError: 1 != 2")
    await bot.settle()
    (again,) = running()
    assert (again.name, again.check.suite.run.name) == ("build", "pull-a")
    again.finish("failure", SHUT_DOWN)
    await bot.settle()
    assert running() == []

    pr.commit({"a": "2"})
    assert len(running()) == 8
    pr.edit(state="closed")
    await bot.settle()
    assert running() == []
    assert len(github.ci.running) == 4  # the trunk's own


@pytest.mark.long
async def test_a_chore_that_github_keeps_failing_stops_no_other(github, repo, bot):
    config = "chores: {ci_tags: ciflow/a, template: [{heading: Why}], welcome: Hello}"
    repo.commit("main", {CONFIG: config})
    github.faults.fail("POST .*/check-runs", 403, times=100)
    pr = repo.open_pr({"a": "1"})
    pr.label("ciflow/a")
    await bot.settle()
    assert tags(repo) == {"ciflow/a/1": pr.head}
    assert len(pr.replies("Hello")) == 1

    watch = github.faults.fail(WRITE, 500, times=100)
    repo.open_pr({"b": "1"}, branch="trunkline/queue/main/1").label("ciflow/a")
    await bot.settle()
    assert not watch.hits  # a candidate gets no chores
