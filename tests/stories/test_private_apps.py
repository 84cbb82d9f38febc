"""CI Apps that GitHub does not let the bot view. The sandbox's own `ci` is one."""

import pytest

from tests.harness import failure, progress, required_checks

long = pytest.mark.long


def pinned(app_id):
    rule = required_checks("test")
    rule["parameters"]["required_status_checks"][0]["integration_id"] = app_id
    return rule


def report(repo, app, sha, conclusion="success"):
    fields = {"name": "test", "head_sha": sha, "conclusion": conclusion}
    repo.api(f"{app}[bot]", "POST", "check-runs", fields)


async def test_a_private_ci_app_leaves_prs_readable_at_no_cost(team, github):
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    assert pr.state == "merged"
    assert not [it for it in github.requests if "check-suites" in it["path"]]


async def test_one_private_apps_pass_does_not_hide_anothers_failure(team, repo, github):
    github.add_app("scanner", checks="write")
    pr = repo.open_pr({"a.py": "1"})
    report(repo, "scanner", pr.head, "failure")
    repo.check(pr.head)
    await team.merge(pr)
    assert "Checks failed" in failure(pr)


@long
async def test_a_check_that_is_pinned_to_a_private_app_counts_only_from_it(team, repo, github, bot):
    github.add_app("imitator", checks="write")
    pr = repo.open_pr({"a.py": "1"}, onto=repo.log()[-1].sha)
    repo.ruleset(pinned(github.world.ci_app.id), bypass="always")
    report(repo, "imitator", pr.head)
    await team.merge(pr)
    assert "have not reported: `test`" in progress(pr)

    repo.check(pr.head)
    await bot.settle()
    (candidate,) = team.candidates()
    report(repo, "imitator", candidate)
    await bot.wait(5)
    assert pr.state == "open"
    await team.run_ci()
    assert pr.state == "merged"


@long
@pytest.mark.parametrize("permissions", [{}, {"checks": "write"}])
async def test_a_status_that_classic_protection_pinned_to_a_private_app(
    team, repo, github, bot, permissions
):
    app = github.add_app("jenkins", statuses="write", **permissions)
    pr = repo.open_pr({"a.py": "1"}, onto=repo.log()[-1].sha)
    repo.status(pr.head, by="jenkins[bot]")
    rule = repo.protect(required_status_checks={"strict": False, "contexts": ["test"]})
    assert rule["required_status_checks"]["checks"] == [{"context": "test", "app_id": app.id}]
    await team.merge(pr)
    repo.status(*team.candidates(), by="jenkins[bot]")
    await bot.settle()
    assert pr.state == "merged"


@long
async def test_github_has_the_last_word_on_a_status_from_an_unknown_app(team, repo, github, bot):
    jenkins = github.add_app("jenkins", statuses="write")
    github.add_app("imitator", statuses="write")
    pr = repo.open_pr({"a.py": "1"})
    repo.ruleset(pinned(jenkins.id))
    repo.status(pr.head, by="imitator[bot]")
    await team.merge(pr)
    await bot.wait(60, steps=6)
    assert pr.state == "open"
    assert "is expected" in failure(pr)


async def test_a_bypass_is_not_used_on_the_word_of_an_unknown_app(team, repo, github):
    jenkins = github.add_app("jenkins", statuses="write")
    pr = repo.open_pr({"a.py": "1"})
    repo.ruleset(pinned(jenkins.id), bypass="always")
    repo.status(pr.head, by="jenkins[bot]")
    await team.merge(pr)
    assert "the private App `jenkins`" in failure(pr)


@long
async def test_a_candidates_status_counts_only_from_the_app_that_reported_on_the_pr(
    team, repo, github, bot
):
    jenkins = github.add_app("jenkins", statuses="write")
    github.add_app("imitator", statuses="write")
    pr = repo.open_pr({"a.py": "1"}, onto=repo.log()[-1].sha)
    repo.ruleset(pinned(jenkins.id))
    repo.status(pr.head, by="jenkins[bot]")
    await team.merge(pr)
    (candidate,) = team.candidates()
    repo.status(candidate, by="imitator[bot]")
    await bot.wait(10, steps=2)
    assert pr.state == "open"
    repo.status(candidate, by="jenkins[bot]")
    await bot.wait(10, steps=2)
    assert pr.state == "merged"


@long
async def test_a_try_does_not_pass_when_a_private_apps_required_job_is_skipped(
    team, repo, github, bot
):
    pr = team.green_pr({"a.py": "1"})
    team.configure("")
    repo.ruleset(pinned(github.world.ci_app.id))
    await team.say(pr, "@trunkline try")
    repo.check(*team.candidates(), "skipped")
    await bot.wait(600, steps=5)
    assert (len(pr.replies("Try failed")), pr.replies("Try passed")) == (1, []), pr.replies()


@long
async def test_an_admin_can_force_past_a_status_from_an_unknown_app(team, repo, github):
    jenkins = github.add_app("jenkins", statuses="write")
    pr = repo.open_pr({"a.py": "1"})
    repo.ruleset(pinned(jenkins.id), bypass="always")
    repo.status(pr.head, "failure", by="jenkins[bot]")
    await team.say(pr, '@trunkline merge -f "the test is broken"', by="admin")
    assert pr.state == "merged", pr.replies()
