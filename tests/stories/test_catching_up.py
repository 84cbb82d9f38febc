"""Nothing is lost or done twice."""

import math

from tests.harness import failures, progress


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
