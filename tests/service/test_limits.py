"""GitHub's limits are kept, shared fairly, and spent on little while nothing happens."""

import pytest
from sqlalchemy import select

from bot.github.budget import Budget, Priority, Spender, spender
from bot.github.errors import Unavailable
from bot.github.transport import Reply
from bot.store.tables import Repo
from tests.harness import REQUIRE_TEST, Team


async def writes_allowed(budget, who, priority=Priority.LANDING):
    spender.set(who)
    for count in range(1000):
        try:
            await budget.spend_write(priority)
        except Unavailable:
            return count
    raise AssertionError("there is no limit")


async def test_edits_get_half_the_writes_and_no_repository_gets_the_last_fifth(clock):
    budget, busy, quiet = Budget(clock, 80, 100), Spender(1, True), Spender(2, True)
    assert await writes_allowed(budget, busy, Priority.ROUTINE) == 40
    assert await writes_allowed(budget, busy) == 24
    assert await writes_allowed(budget, quiet) == 16
    clock.now += 60
    assert await writes_allowed(budget, busy) == 0
    assert await writes_allowed(budget, quiet) == 20
    assert await writes_allowed(Budget(clock, 80, 500), Spender(1)) == 80


def test_secondary_limits_back_off_and_recover(clock):
    budget, waits = Budget(clock, 0, 0), []

    def refused(**headers):
        return budget.limited("core", Reply(403, headers, "")).retry_at - clock.now

    for _ in range(6):
        waits.append(refused())
        assert refused() == waits[-1]
        with pytest.raises(Unavailable):
            budget.check_request("graphql")
        clock.now += waits[-1]
        budget.answered("core", Reply(200, {}, ""))
    assert waits == [60, 120, 240, 480, 960, 960]

    clock.now += 61
    budget.answered("core", Reply(200, {}, ""))
    assert refused(**{"retry-after": "7"}) == 7
    clock.now += 7
    assert refused(**{"retry-after": "soon"}) == 60


async def test_a_busy_repository_leaves_quota_for_its_neighbour_and_waits_for_the_reset(
    team, github, bot
):
    neighbour = Team(github.add_repo("demo/quiet"), bot)
    neighbour.configure(REQUIRE_TEST)
    noisy, quiet = team.green_pr({"a.py": "1"}), neighbour.green_pr({"a.py": "1"})
    await bot.settle()
    github.faults.rate_limit(10, seconds=600)
    for _ in range(12):
        noisy.comment("@trunkline help")
    await bot.settle()
    await neighbour.say(quiet, "@trunkline help")

    assert len(quiet.replies()) == 1
    assert len(noisy.replies()) < 12
    assert all(request["status"] != 403 for request in github.requests)
    async with bot.session() as db:
        assert "rate limit" in await db.scalar(select(Repo.trouble).where(Repo.failures > 0))
    await bot.wait(1200, steps=2)
    assert len(noisy.replies()) == 12


@pytest.mark.long
@pytest.mark.parametrize("bot_settings", [{"sweep_seconds": 5}])
async def test_a_change_in_an_idle_repository_costs_two_sweeps(team, repo, github, bot, clock):
    await bot.wait(100)
    team.green_pr({"a.py": "1"})
    sweeps = github.faults.fail("graphql Sweep", skip=100)
    await bot.wait(100, steps=20)
    assert 100 - sweeps.skip == 2

    github.webhooks.drop()
    repo.api("admin", "PATCH", "", {"private": True})
    await bot.wait(5)
    async with bot.session() as db:
        assert await db.scalar(select(Repo.private))
