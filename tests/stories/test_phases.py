"""What happens where two parts of the life cycle meet: a pause, a new rule, a slow CI."""

import math

import pytest
from sqlalchemy import select

from bot.store.tables import Repo
from tests.cli.conftest import bare_shell, cli, trunkline
from tests.harness import REQUIRE_TEST, failure, failures, progress, required_checks

__all__ = ["bare_shell", "cli", "trunkline"]
pytestmark = pytest.mark.long

MINUTE, HOUR, DAY = 60, 3600, 86400
UPDATE = "PUT .*/update-branch$"
PAUSE = "pause", "demo/app", "--reason", "lunch"


def green_prs(team, count):
    return [team.green_pr({f"{number}.py": "1"}) for number in range(count)]


@pytest.mark.parametrize("reports", [True, False])
async def test_a_check_that_is_required_after_a_run_passed_is_waited_for(
    team, repo, bot, cli, reports
):
    pr = await team.queued_pr({"a.py": "1"})
    repo.check(pr.head, name="lint")
    await cli(*PAUSE)
    await team.run_ci()
    await bot.wait(5 * MINUTE)
    repo.ruleset(required_checks("test", "lint"), bypass="always")
    await cli("resume", "demo/app")
    await bot.wait(10, steps=2)
    assert pr.state == "open"

    for commit in team.candidates() if reports else ():
        repo.check(commit, name="lint")
    await bot.wait(HOUR, steps=6)
    assert pr.state == ("merged" if reports else "open")
    assert reports or "`lint`" in failure(pr)


async def test_a_ci_that_is_busy_with_one_candidate_is_not_silent(team, repo, bot):
    first = await team.queued_pr({"first.py": "1"})
    (running,) = team.candidates()
    repo.check(running, None)
    others = green_prs(team, 3)
    await team.merge(*others)
    for _ in range(35):
        await bot.wait(MINUTE)
        assert failures(first) == []
        assert "CI has not started on any" not in progress(first)
    repo.check(running)
    await bot.wait(10)
    await team.run_ci()
    assert first.state == "merged"


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("minutes", [14, 120])
async def test_a_pause_for_a_ci_outage_spares_the_prs(team, bot, cli, count, minutes):
    prs = green_prs(team, count)
    await team.merge(*prs)
    await bot.wait(15 * MINUTE, steps=5)
    await cli(*PAUSE)
    await bot.wait(minutes * MINUTE, steps=7)
    await cli("resume", "demo/app")
    await bot.wait(4 * MINUTE, steps=2)
    assert not any(map(failures, prs))
    await team.run_ci()
    assert {pr.state for pr in prs} == {"merged"}


async def test_a_pause_that_is_extended_while_the_bot_is_down_does_not_count(team, bot, clock, cli):
    pr = await team.queued_pr({"a.py": "1"})
    team.report()
    await bot.kill()
    await cli(*PAUSE, "--until", "5d")
    clock.now += 4 * DAY
    await cli(*PAUSE, "--until", "2d")
    await bot.restart()
    await bot.wait(2 * DAY + MINUTE)
    assert (pr.state, failures(pr)) == ("merged", [])


async def test_a_pause_just_before_a_deadline_lets_the_bot_rest(team, repo, bot, cli):
    team.configure(REQUIRE_TEST + "queue: {timeout: 10m}")
    pr = await team.queued_pr({"a.py": "1"})
    repo.check(*team.candidates(), None)
    await bot.wait(10 * MINUTE - 1)
    await cli(*PAUSE)
    await bot.settle()
    cycles = 0
    for _ in range(20):
        bot.clock.now += 1
        cycles += bool(await bot.server.scheduler.start_due())
        await bot.settle()
    assert failures(pr) == []
    assert cycles <= 2


async def cannot_be_updated(team):
    pr = team.green_pr({"a.py": "1"})
    rules = team.repo.ruleset(required_checks("test", strict=True))
    team.bot.github.faults.fail(UPDATE, 502, times=math.inf)
    await team.merge(pr)
    await team.bot.wait(10)
    assert "I cannot update" in progress(pr)
    return pr, rules


async def test_a_failing_update_gives_way_to_a_pause(team, bot, cli):
    pr, _ = await cannot_be_updated(team)
    await cli(*PAUSE)
    await bot.wait(5 * MINUTE, steps=5)
    assert "lunch" in progress(pr)
    assert "I keep trying" not in progress(pr)


async def test_a_failing_update_is_forgotten_once_no_rule_asks_for_it(team, repo, bot):
    pr, rules = await cannot_be_updated(team)
    repo.api("admin", "DELETE", f"rulesets/{rules['id']}")
    await bot.wait(10 * MINUTE, steps=10)
    assert team.candidates()
    assert "I cannot update" not in progress(pr)
    await team.run_ci()
    assert pr.state == "merged"


@pytest.mark.parametrize(
    ("call", "status"),
    [("PUT .*/merge$", 502), ("POST .*/pulls$", 502), ("issues/.*comments", 403)],
)
async def test_operators_see_a_failure_that_lasts(team, github, bot, call, status):
    async def trouble():
        async with bot.session() as db:
            return await db.scalar(select(Repo.trouble))

    team.configure(REQUIRE_TEST + "merge: {land: api}\nqueue: {trigger: pull_request}")
    outage = github.faults.fail(f"(?=P[A-Z]+ ).*{call}", status, times=math.inf)
    await team.merge(team.green_pr({"a.py": "1"}))
    team.report()
    await bot.wait(60, steps=12)
    assert str(status) in await trouble()

    outage.release()
    await bot.wait(60, steps=2)
    assert await trouble() is None
