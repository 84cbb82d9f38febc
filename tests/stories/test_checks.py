"""Which checks count, and how long they are waited for."""

import pytest

from tests.harness import REQUIRE_TEST, failure, failures, progress, required_checks

MINUTE = 60
WORKFLOW = "name: {}\non: [push, pull_request]\njobs:\n  test: {{}}\n"


async def test_no_checks_is_not_green_and_the_command_is_kept(team, repo, bot):
    pr = repo.open_pr({"a.py": "1"})
    await team.merge(pr)
    await bot.wait(MINUTE)
    assert "have not reported: `test`" in progress(pr)
    assert pr.state == "open"

    repo.check(pr.head)
    await bot.settle()
    assert pr.state == "merged"


async def test_with_nothing_required_one_success_and_a_quiet_minute_are_needed(team, repo, bot):
    team.configure("")
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.head, name="DCO")  # no sign that CI has run
    await team.merge(pr)
    await bot.wait(5 * MINUTE)
    assert "a first successful check" in progress(pr)

    repo.check(pr.head, name="lint")
    await bot.wait(30)
    repo.check(pr.head, None)
    await bot.wait(5 * MINUTE)
    repo.check(pr.head)
    await bot.settle()
    assert pr.state == "open"

    await bot.wait(MINUTE)
    assert pr.state == "merged"


async def test_a_misspelt_name_times_out_with_the_names_missing_and_seen(team, bot):
    team.configure("checks: {required: [tset]}")
    pr = await team.queued_pr({"a.py": "1"})
    await bot.wait(31 * MINUTE)

    assert "waiting for `tset` on the PR. Checks seen: `test`" in failure(pr)


async def test_a_job_that_needs_a_slow_one_is_not_overdue_but_ci_must_end(team, repo, bot):
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.head, None, "build")
    await team.merge(pr)
    await bot.wait(120 * MINUTE)
    assert failures(pr) == []

    await bot.wait(361 * MINUTE)
    assert "did not finish in time: `build`" in failure(pr)


async def test_green_waits_for_optional_checks_and_plain_merge_does_not(team, repo):
    plain, green, red = (team.green_pr({f"{name}.py": "1"}) for name in "abc")
    repo.status(plain.head, "failure", "codecov/patch")
    repo.status(green.head, "pending", "codecov/patch")
    repo.status(red.head, "failure", "codecov/patch")
    await team.merge(plain)
    await team.merge(green, red, options="-g")
    await team.run_ci()

    assert plain.state == "merged"
    assert "finish: `codecov/patch`" in progress(green)
    assert "`codecov/patch`" in failure(red)


@pytest.mark.parametrize("ending", ["skipped", "neutral", "cancelled"])
async def test_a_required_job_that_did_not_run_on_the_candidate_is_no_pass(team, repo, bot, ending):
    pr = await team.queued_pr({"a.py": "1"})
    (candidate,) = team.candidates()
    repo.check(candidate, ending)
    await bot.settle()

    assert pr.state == "open"
    assert candidate not in team.candidates()


async def test_a_failed_job_blocks_though_the_required_one_was_skipped(team, repo):
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.head, "failure", "unit")
    repo.check(pr.head, "skipped")
    await team.merge(pr)

    assert "`unit`" in failure(pr)


async def test_two_workflows_with_one_job_name_are_both_awaited(team, repo, github, bot):
    flows = {f".github/workflows/{name}.yml": WORKFLOW.format(name) for name in ("quick", "slow")}
    repo.commit("main", flows, by="admin")
    github.ci.enable()
    pr = repo.open_pr({"a.py": "1"})
    await team.merge(pr)
    *others, last = [job for job in github.ci.running if job.head == pr.head]
    for job in others:
        job.finish("success")
    await bot.settle()
    assert pr.state == "open"

    last.finish("failure")
    await bot.settle()
    next(job for job in github.ci.running if job.head == pr.head).finish("failure")  # its rerun
    await bot.settle()
    assert " / test`" in failure(pr)


async def test_a_rerun_counts_as_pending(team, repo, bot):
    pr = await team.queued_pr({"a.py": "1"})
    repo.check(pr.head, None)
    await team.run_ci()
    assert pr.state == "open"

    repo.check(pr.head)
    await bot.settle()
    await team.run_ci()
    assert pr.state == "merged"
    assert failures(pr) == []


async def test_the_bot_changes_no_label_so_ci_that_runs_on_labels_cannot_loop(team, github):
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()

    assert pr.state == "merged"
    assert not [request for request in github.requests if "labels" in request["path"]]


async def test_a_failure_on_the_last_page_is_found(team, repo):
    pr = team.green_pr({"a.py": "1"})
    for shard in range(230):
        repo.check(pr.head, name=f"shard {shard}")
    repo.status(pr.head, "error", "zebra")
    await team.merge(pr)

    assert "`zebra`" in failure(pr)


async def test_a_check_from_another_app_does_not_satisfy_a_rule(team, repo, github, bot):
    team.configure("")
    rule = required_checks("test")
    rule["parameters"]["required_status_checks"][0]["integration_id"] = github.world.ci_app.id
    repo.ruleset(rule, bypass="always")
    pr = repo.open_pr({"a.py": "1"})
    repo.status(pr.head, by="maintainer")
    await team.merge(pr)
    assert pr.state == "open"

    repo.status(pr.head)
    await bot.settle()
    assert pr.state == "merged"


async def test_checks_that_exist_only_on_prs_are_not_awaited_on_a_candidate(team, repo, bot):
    team.configure("checks: {required: [test, DCO]}")
    pr = team.green_pr({"a.py": "1"})
    repo.check(pr.head, name="DCO")
    await team.merge(pr)
    repo.check(team.candidates()[0], "failure", "DCO")
    await team.run_ci()

    assert pr.state == "merged"


async def test_a_check_that_never_reports_on_the_candidate_is_named(team, repo, bot):
    team.configure("checks: {required: [test], queue: [test, nightly]}")
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    await bot.wait(31 * MINUTE, steps=2)

    assert "waiting for `nightly` on the candidate branch. Checks seen: `test`" in failure(pr)


async def test_workflow_runs_that_await_approval_are_named(team, repo, github):
    repo.commit("main", {".github/workflows/ci.yml": WORKFLOW.format("CI")}, by="admin")
    github.ci.enable()
    pr = repo.open_pr({"a.py": "1"}, by="outsider")
    await team.merge(pr, options=f"--sha {pr.head}")

    assert "awaiting approval: `CI`" in progress(pr)


async def test_the_bots_own_check_can_be_required_to_block_the_merge_button(team, repo, bot):
    team.configure(REQUIRE_TEST)
    repo.ruleset(required_checks("test", "Trunkline"))
    pr = await team.queued_pr({"a.py": "1"})

    def own_check():
        runs = repo.api("admin", "GET", f"commits/{pr.head}/check-runs")["check_runs"]
        return next(run for run in runs if run["name"] == "Trunkline")

    assert own_check()["status"] == "in_progress"
    assert "Testing it" in own_check()["output"]["summary"]
    await team.say(pr, "@trunkline cancel")
    assert own_check()["conclusion"] == "cancelled"

    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged"
    assert own_check()["conclusion"] == "success"
