"""Refusals that pass, though they are worded like those that last."""

import math

import pytest

from tests.harness import REQUIRE_TEST, failure, failures, progress

long = pytest.mark.long


def refused(github, status):
    return sum(request["status"] == status for request in github.requests)


@long
async def test_a_throttled_candidate_pr_is_opened_later(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "queue: {trigger: pull_request}")
    github.faults.throttle(3600, "/pulls$")
    pr = await team.queued_pr({"a.py": "1"})
    await bot.wait(3000, steps=10)
    assert failures(pr) == []
    assert "limiting how fast" in progress(pr)
    await bot.wait(1800, steps=3)
    await team.run_ci()
    assert pr.state == "merged"


async def test_throttled_comments_are_not_hammered_and_hold_up_no_merge(team, github, bot):
    github.faults.throttle(600)
    pr = team.green_pr({"a.py": "1"})
    await team.merge(pr)
    await team.run_ci()
    assert (pr.state, pr.replies(), refused(github, 422)) == ("merged", [], 1)
    await bot.wait(1200, steps=6)
    assert ["**Landed**" in reply for reply in pr.replies()] == [True]


@long
async def test_a_merge_waits_while_github_works_out_whether_it_can(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    github.faults.mergeability_seconds = 120
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    await bot.wait(90, steps=9)
    assert (pr.state, failures(pr)) == ("open", [])
    assert "still working out whether" in progress(pr)
    await bot.wait(60, steps=2)
    assert pr.state == "merged"
    assert team.trunk_was_tested()


@long
async def test_a_cancel_in_that_wait_holds(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    github.faults.mergeability_seconds = 120
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    await team.say(pr, "@trunkline cancel")
    await bot.wait(600, steps=6)
    assert (pr.state, len(pr.replies("Merge cancelled")), len(pr.replies())) == ("open", 1, 2)


@long
async def test_a_merge_that_github_never_decides_on_fails_for_that_reason(team, github, bot):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    github.faults.mergeability_seconds = math.inf
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    await bot.wait(1500, steps=50)
    assert "still working out whether" in failure(pr)


@long
async def test_a_merge_by_hand_in_that_wait_is_not_taken_for_the_bots(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    github.faults.mergeability_seconds = 120
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    await team.say(pr, "@trunkline cancel")
    github.faults.mergeability_seconds = 0
    repo.api("admin", "PUT", f"pulls/{pr.number}/merge", {"merge_method": "squash"})
    await team.queued_pr({"b.py": "1"})
    await bot.wait(600, steps=3)
    assert (pr.state, len(pr.replies())) == ("merged", 2), pr.replies()


@long
async def test_a_throttled_merge_is_no_server_error(team, github, bot):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    throttle = github.faults.fail(
        "PUT .*/merge$", 422, times=math.inf, message="was submitted too quickly"
    )
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    await bot.wait(3000, steps=50)
    assert (failures(pr), len(throttle.hits) < 10) == ([], True)
    throttle.release()
    await bot.wait(1000, steps=2)
    assert pr.state == "merged"


@long
async def test_a_push_that_the_activity_log_does_not_show_yet_is_not_merged(
    team, repo, github, bot
):
    pr = team.green_pr({"a.py": "1"})
    await bot.wait(60)
    github.faults.lag("activity")
    github.webhooks.hold()
    pr.comment("@trunkline merge")
    team.clock.now += 1
    repo.check(pr.commit({"a.py": "unread"}))
    github.webhooks.resume()
    await team.run_ci()
    assert (pr.state, len(failures(pr))) == ("open", 1)
