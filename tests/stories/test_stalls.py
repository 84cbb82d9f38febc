"""Trouble that lasts is explained, and holds up only the PRs that it concerns."""

import math

import pytest
from sqlalchemy import func, select

from bot.lifecycle.retry import MAX_DELAY
from bot.service.commands import MAX_AT_ONCE
from bot.store.queue_tables import Run
from tests.harness import REQUIRE_TEST, failure, failures, progress, required_checks

pytestmark = pytest.mark.long

HELD_UP = "The queue is held up"


async def test_a_branch_that_is_in_the_candidates_way_is_named(team, repo):
    repo.commit("trunkline", {".github/trunkline.yml": REQUIRE_TEST})
    pr = await team.queued_pr({"a.py": "1"})
    assert "'refs/heads/trunkline' exists" in failure(pr)


async def test_pushes_that_keep_failing_are_explained_and_outlasted(team, github, bot):
    github.faults.fail("git push demo/app refs/heads/trunkline/queue", 500, times=math.inf)
    pr = await team.queued_pr({"a.py": "1"})
    assert HELD_UP not in progress(pr)
    await bot.wait(240, steps=8)
    assert HELD_UP in progress(pr)
    assert sum(request["method"] == "PATCH" for request in github.requests) <= 2
    async with bot.session() as db:
        assert await db.scalar(select(func.count(Run.id))) <= 2

    github.faults.clear()
    await bot.wait(MAX_DELAY)
    assert HELD_UP not in progress(pr)
    await team.run_ci()
    assert (pr.state, team.candidates()) == ("merged", [])


async def test_a_trunk_that_cannot_be_fetched_still_leaves_a_deadline(team, github, bot):
    team.configure("checks: {required: [test]}\nqueue: {timeout: 1h}")
    pr, unchecked = await team.queued_pr({"a.py": "1"}), team.repo.open_pr({"b.py": "1"})
    await team.merge(unchecked)
    github.faults.fail("git fetch", 500, times=math.inf)
    team.move_trunk()
    await bot.wait(120, steps=2)
    assert HELD_UP in progress(unchecked)
    await bot.wait(3600)
    assert "I gave up" in failure(pr)
    assert HELD_UP in failure(pr)


async def test_a_candidate_pr_that_cannot_be_opened_holds_back_no_other(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "queue: {trigger: pull_request}")
    first = await team.queued_pr({"a.py": "1"})
    (tested,) = team.candidates()
    github.faults.fail("POST .*/pulls$", 502, times=math.inf)
    second = await team.queued_pr({"b.py": "1"})
    repo.check(tested)
    await bot.settle()
    assert first.state == "merged"
    assert tested not in team.candidates()
    await bot.wait(3600, steps=3)
    assert "I cannot start or follow the test run: `GitHub answered 502" in progress(second)
    github.faults.clear()
    await bot.wait(200, steps=2)  # longer than the bot waits for CI to start
    await team.run_ci()
    assert second.state == "merged"


@pytest.mark.parametrize("strict", [False, True])
async def test_a_cancel_that_cannot_be_judged_holds_back_only_its_pr(
    team, repo, github, bot, strict
):
    team.configure(REQUIRE_TEST + "queue: {slots: 1}")
    doubted, other = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    if strict:
        repo.ruleset(required_checks("test", strict=True))
    await team.merge(doubted, other)
    github.faults.fail("GET .*/reviewer/permission", 403, times=math.inf)
    if not strict:  # then the `cancel` does not even get its turn
        await team.say(doubted, "@trunkline status", by="reviewer")
    await team.say(doubted, "@trunkline cancel", by="reviewer")
    for _ in range(4):
        team.report()
        repo.check(other.head)
        await bot.wait(400)
    assert (doubted.state, other.state) == ("open", "merged")
    assert doubted.replies("I cannot act on this command yet")


async def test_a_try_that_cannot_start_ends_and_troubles_no_merge(team, github, bot):
    team.configure(REQUIRE_TEST + "queue: {trigger: pull_request}")
    queued, tried = await team.queued_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    team.repo.check(*team.candidates(), None)
    github.faults.fail("POST .*/pulls$", 502, times=math.inf)
    await team.say(tried, "@trunkline try")
    await bot.wait(3000, steps=3)
    assert "GitHub answered 502" in tried.replies("Try failed")[0]
    assert "Testing" in progress(queued)
    assert len(team.candidates()) == 1


async def test_a_stall_goes_by_the_latest_settings_on_any_trunk(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "queue: {timeout: 1h}")
    await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    team.configure(REQUIRE_TEST)
    repo.push("release", repo.sha())
    pr = repo.open_pr({"b.py": "1"}, base="release")
    repo.check(pr.head, None)
    await team.merge(pr)
    await bot.wait(7200)
    github.faults.fail("git fetch", 500, times=math.inf)
    team.move_trunk()
    await bot.wait(180, steps=3)
    assert (HELD_UP in progress(pr), failures(pr)) == (True, [])


async def test_many_commands_that_keep_failing_starve_no_other(team, repo, github):
    github.faults.fail("GET .*/reviewer/permission", 403, times=math.inf)
    for number in range(MAX_AT_ONCE):
        repo.open_pr({f"{number}.py": "1"}).comment("@trunkline status", by="reviewer")
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    assert pr.state == "merged"


async def test_a_redirect_that_concerns_a_fork_holds_back_no_other_pr(team, repo, github):
    pr = await team.queued_pr({"a.py": "1"})
    redirect = github.faults.fail("GET /repos/outsider/.*/activity", 301, times=math.inf)
    github.webhooks.drop("pull_request")
    await team.merge(repo.open_pr({"b.py": "1"}, by="outsider"))
    await team.run_ci()
    assert redirect.hits
    assert pr.state == "merged"
