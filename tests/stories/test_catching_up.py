"""Nothing is lost or done twice."""

import math

import pytest

from tests.harness import REQUIRE_TEST, failures, progress


async def test_commands_given_while_the_bot_was_down_are_found(team, bot, clock):
    commented, reviewed = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    await bot.kill()
    clock.now += 6
    commented.comment("@trunkline merge")
    reviewed.review(body="@trunkline merge")
    for count in range(30):
        commented.comment(f"Remark {count}")
        team.repo.open_pr({f"other{count}.py": "1"})
    await bot.github.drained()
    await bot.restart()
    await team.run_ci()

    assert (commented.state, reviewed.state) == ("merged", "merged")


async def test_a_merge_needs_no_webhook_at_all(team, repo, github, bot):
    github.webhooks.drop()
    pr = repo.open_pr({"a.py": "1"})
    team.move_trunk()
    await team.merge(pr)
    await bot.wait(60)
    repo.check(pr.head)
    await bot.wait(60)
    team.report()
    await bot.wait(60)

    assert pr.state == "merged"


async def test_repeated_webhooks_change_nothing(team, github):
    github.webhooks.repeat()
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()

    assert pr.state == "merged"
    assert len(pr.replies()) == 1


async def test_five_minutes_of_503_with_a_write_that_took_effect(team, github, bot):
    pr = team.green_pr({"a.py": "1"})
    github.faults.fail("POST .*/comments", 503, when="after")
    await team.merge(pr)
    github.faults.fail(".", 503, times=math.inf)
    team.report()
    await bot.wait(300, steps=10)
    github.faults.clear()
    await bot.wait(150)
    await team.run_ci()

    assert pr.state == "merged"
    assert len(pr.replies()) == 1
    assert "Landed" in progress(pr)


async def test_requests_grow_with_queued_prs_and_a_spent_quota_is_waited_out(
    team, repo, github, bot
):
    github.webhooks.drop()
    for count in range(500):
        repo.open_pr({f"idle{count}.py": "1"})
    await bot.wait(3600, steps=3)
    github.webhooks.resume()
    prs = [team.green_pr({f"{name}.py": "1"}) for name in "abc"]
    before = len(github.requests)
    github.faults.rate_limit(8)
    await team.merge(*prs)
    await bot.wait(600, steps=3)
    refused = [request for request in github.requests[before:] if request["status"] == 403]
    assert 0 < len(refused) < 6

    github.faults.rate_limit(None)
    await bot.wait(3600)
    await team.run_ci()
    assert {pr.state for pr in prs} == {"merged"}
    assert not any(map(failures, prs))
    assert len(github.requests) - before < 90


async def test_a_cancel_that_can_never_be_judged_still_stops_the_merge(team, repo, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.fail("GET .*/reviewer/permission", 403, times=math.inf, message="Not now")
    pr.comment("@trunkline cancel", by="reviewer")
    team.report()
    await bot.wait(60, steps=2)
    assert pr.replies("I cannot act on this command yet: `GitHub answered 403: Not now`")

    await bot.wait(9 * 3600, steps=2)
    assert "Cancelled" in progress(pr)
    assert "a.py" not in repo.files()


async def test_a_pr_that_cannot_be_read_says_so_and_lets_the_others_pass(team, github, bot):
    stuck, sound = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    await team.say(stuck, "@trunkline merge", by="reviewer")
    await team.merge(sound)
    github.faults.fail("GET .*/reviewer/permission", 403, times=math.inf)
    team.report()
    await bot.wait(1500, steps=5)
    await team.run_ci()
    assert "I cannot read all" in progress(stuck)
    assert (stuck.state, sound.state) == ("open", "merged")

    await bot.wait(3 * 86400)
    assert "I gave up" in failures(stuck)[0]


@pytest.mark.long
async def test_a_pr_whose_merge_always_fails_with_502_leaves_in_the_end(team, github, bot):
    team.configure(REQUIRE_TEST + "merge: {land: api}")
    stuck, sound = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    github.faults.fail(f"PUT .*/{stuck.number}/merge", 502, times=math.inf)
    await team.merge(stuck, sound)
    team.report()
    await bot.wait(1500, steps=45)
    await team.run_ci()

    assert "server error" in failures(stuck)[0]
    assert sound.state == "merged"
