"""Trouble that lasts is explained, and holds up only the PRs that it concerns."""

import math

import pytest
from sqlalchemy import func, select

from bot.store.queue_tables import Run
from tests.harness import REQUIRE_TEST, failure, progress, required_checks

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
    await bot.wait(30)
    assert HELD_UP not in progress(pr)
    await team.run_ci()
    assert (pr.state, team.candidates()) == ("merged", [])


async def test_a_trunk_that_cannot_be_fetched_still_leaves_a_deadline(team, github, bot):
    team.configure("checks: {required: [test]}\nqueue: {timeout: 1h}")
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.fail("git fetch", 500, times=math.inf)
    team.move_trunk()
    await bot.wait(4000, steps=8)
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

    await bot.wait(3600, steps=5)
    assert HELD_UP in progress(second)
    github.faults.clear()
    await bot.wait(200, steps=2)  # longer than the bot waits for CI to start
    await team.run_ci()
    assert second.state == "merged"


@pytest.mark.parametrize("strict", [False, pytest.param(True, marks=pytest.mark.long)])
async def test_a_cancel_that_cannot_be_judged_holds_back_only_its_pr(
    team, repo, github, bot, strict
):
    team.configure(REQUIRE_TEST + "queue: {slots: 1}")
    doubted, other = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    if strict:
        repo.ruleset(required_checks("test", strict=True))
    await team.merge(doubted, other)
    github.faults.fail("GET .*/reviewer/permission", 403, times=math.inf)
    await team.say(doubted, "@trunkline cancel", by="reviewer")
    for _ in range(4):
        team.report()
        repo.check(other.head)
        await bot.wait(400)
    assert (doubted.state, other.state) == ("open", "merged")
    assert doubted.replies("I cannot act on this command yet")
