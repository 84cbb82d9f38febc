"""Trouble that goes on for hours costs little, shows on the PR at once, and ends unaided."""

import math

import pytest

from tests.cli.conftest import bare_shell, cli, trunkline
from tests.harness import (
    REQUIRE_TEST,
    Meter,
    failure,
    failures,
    has_passed,
    progress,
    required_checks,
)

__all__ = ["bare_shell", "cli", "trunkline"]
pytestmark = pytest.mark.long

MINUTE, HOUR, DAY = 60, 3600, 86400
LONGEST_WAIT = 3 * MINUTE  # between two attempts
MERGE = "PUT .*/merge$"
BY_API = REQUIRE_TEST + "merge: {land: api}\n"
BY_PULL_REQUEST = REQUIRE_TEST + "queue: {trigger: pull_request}\n"


def green_prs(team, count):
    return [team.green_pr({f"{number}.py": "1"}) for number in range(count)]


def last_word(pr):
    return (failures(pr) or [progress(pr)])[-1]


async def a_minute_passes(bot):
    await bot.wait(10, steps=5)
    await bot.wait(50, steps=10)


async def all_checks_pass(team, *prs):
    """CI passes each candidate and each updated head, for as long as a retry may take."""
    for _ in range(4 * len(prs) + 2):
        if all(pr.state != "open" for pr in prs):
            return
        for pr in prs:
            if not has_passed(team.repo, pr.head):
                team.repo.check(pr.head)
        await team.run_ci()
        await team.bot.wait(LONGEST_WAIT / 2)


async def test_refused_updates_do_not_count_against_the_merge(team, repo, github, bot):
    team.configure(BY_API)
    pr = team.green_pr({"a.py": "1"})
    repo.ruleset(required_checks("test", strict=True))
    updates = github.faults.fail("PUT .*/update-branch$", 422, times=2, message="Not just now")
    merges = github.faults.fail(MERGE, 405, times=4, message="Not just now")
    await team.merge(pr)
    await all_checks_pass(team, pr)
    assert (pr.state, failures(pr)) == ("merged", []), last_word(pr)
    assert (len(updates.hits), len(merges.hits)) == (2, 4)


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_deadline_holds_while_the_sweep_fails(team, github, bot, restarts):
    team.configure(REQUIRE_TEST + "queue: {timeout: 20m}")
    pr = await team.queued_pr({"a.py": "1"})
    team.repo.check(*team.candidates(), None)
    github.faults.fail("graphql Sweep", 502, times=math.inf)
    if restarts:
        await bot.restart()
    await bot.wait(19 * MINUTE, steps=19)
    assert failures(pr) == []
    await bot.wait(90, steps=3)
    assert "I gave up" in failure(pr)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("waits_for", ["its candidate", "its own checks"])
async def test_a_revoked_checks_permission_is_named_within_a_minute(
    team, repo, github, bot, waits_for, restarts
):
    pr = team.green_pr({"a.py": "1"})
    if waits_for == "its own checks":
        repo.check(pr.head, None)
    await team.merge(pr)
    for candidate in team.candidates():
        repo.check(candidate, None)
    await bot.wait(10)
    github.set_permissions(checks=None)
    if restarts:
        await bot.restart()
    await a_minute_passes(bot)
    assert "the permission Checks" in last_word(pr)

    requests = Meter(github)
    await bot.wait(HOUR, steps=60)
    assert requests.count <= 300
    assert pr.state == "open"


async def waits_for_its_own_check(team):
    """A PR that has two hours in all."""
    team.configure(REQUIRE_TEST + "queue: {timeout: 2h}")
    pr = team.green_pr({"a.py": "1"})
    team.repo.check(pr.head, None)
    await team.merge(pr)
    return pr


async def test_a_pause_of_another_branch_or_before_the_command_moves_no_deadline(team, bot, cli):
    await cli("pause", "demo/app", "--reason", "lunch", "--until", "1h")
    await cli("pause", "demo/app", "--reason", "frozen", "--branch", "release")
    await bot.wait(HOUR + MINUTE)
    pr = await waits_for_its_own_check(team)
    await bot.wait(2 * HOUR + 5 * MINUTE, steps=4)
    assert "I gave up" in failure(pr)


@pytest.mark.parametrize("place", [0, 2])
async def test_a_pr_that_silences_ci_fails_alone(team, repo, bot, place):
    prs = green_prs(team, 5)
    await team.merge(*prs)
    silent = prs.pop(place)
    for _ in range(60):
        for commit in team.candidates():
            if f"{place}.py" not in repo.files(commit) and not repo.repo.latest_checks(commit):
                repo.check(commit)
        await bot.wait(5 * MINUTE if team.candidates() else 0)
    assert [(pr.state, failures(pr)) for pr in prs] == [("merged", [])] * 4
    assert "timed out waiting for `test`" in failure(silent)
