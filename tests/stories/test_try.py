"""Tries take turns, say so, and each ends in one result."""

import pytest

from tests.harness import REQUIRE_TEST

pytestmark = pytest.mark.long


async def test_tries_start_in_the_order_given_or_end_at_their_deadline(team, repo, bot):
    team.configure(REQUIRE_TEST + "queue: {timeout: 10m}")
    first, second, third = (team.green_pr({name: "1"}) for name in "abc")
    for pr in first, second, third:
        await team.say(pr, "@trunkline try")
    assert f"waits for #{first.number} and #{second.number}, until" in third.replies()[0]

    await bot.wait(5)  # the second has just looked, so the third looks next
    team.report()
    await bot.wait(20, steps=4)
    assert [repo.files(commit).keys() & {"b", "c"} for commit in team.candidates()] == [{"b"}]

    await bot.wait(600)
    assert "Other tries held the slot" in third.replies("Try failed")[0]


async def test_a_try_that_github_keeps_refusing_says_so(team, bot, github):
    first, second = (team.green_pr({name: "1"}) for name in "ab")
    for pr in first, second:
        await team.say(pr, "@trunkline try")
    await team.say(first, "@trunkline cancel")
    github.faults.fail("git fetch", 502, times=99)
    await bot.wait(20)
    await bot.wait(7 * 3600)

    assert "tried for hours" in second.replies("Try failed")[0]
