"""Trouble that goes on for hours costs little, shows on the PR at once, and ends unaided."""

import math

import pytest

from bot.facts import CANDIDATE_PREFIX
from bot.sandbox import WRITE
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


async def the_hour_ends(bot):
    """In steps short enough to show a bot that asks every half minute."""
    await bot.wait(59 * MINUTE, steps=118)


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


@pytest.mark.parametrize("message", ["Base branch was modified", "Not just now"])
async def test_refused_merges_do_not_count_against_a_later_update(team, repo, github, bot, message):
    team.configure(BY_API)
    pr = team.green_pr({"a.py": "1"}, onto="main")
    repo.ruleset(required_checks("test", strict=True))
    refusal = github.faults.fail(MERGE, 405, times=3, message=message)
    await team.merge(pr)
    for _ in range(MINUTE):
        if len(refusal.hits) < 3:
            await bot.wait(1)
    assert (len(refusal.hits), pr.state) == (3, "open")

    other = team.green_pr({"b.py": "1"}, onto="main")
    other.merge()
    await all_checks_pass(team, pr)
    assert (pr.state, failures(pr)) == ("merged", []), last_word(pr)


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


@pytest.mark.parametrize("landing", [MERGE, "git push demo/app refs/heads/main"])
async def test_each_attempt_at_an_unanswered_landing_costs_the_same(team, github, bot, landing):
    team.configure(BY_API if landing == MERGE else REQUIRE_TEST)
    prs = green_prs(team, 3)
    await team.merge(*prs)
    await bot.wait(5)
    requests, writes = Meter(github), Meter(github, WRITE)
    outage = github.faults.fail(landing, 502, times=math.inf)
    team.report()
    await a_minute_passes(bot)
    assert "502" in progress(prs[0])

    costs = []  # of each half minute that held an attempt
    for _ in range(118):
        before, attempts = requests.count, len(outage.hits)
        team.report()
        await bot.wait(30)
        if attempts := len(outage.hits) - attempts:
            costs.append((requests.count - before) / attempts)
    assert max(costs) <= 40, costs
    assert len(outage.hits) <= 80
    assert requests.count <= 1500
    assert writes.count <= 150
    assert "502" in failure(next(filter(failures, prs)))

    outage.release()
    waiting = [pr for pr in prs if not failures(pr)]
    await team.merge(*(pr for pr in prs if pr not in waiting))
    await all_checks_pass(team, *prs)
    assert {pr.state for pr in prs} == {"merged"}


@pytest.mark.parametrize(
    ("call", "queued"),
    [("POST .*/pulls$", 4), ("POST .*/pulls$", 12), ("git push .*/trunkline/queue", 4)],
)
async def test_candidates_that_cannot_be_started_cost_few_writes(team, github, bot, call, queued):
    team.configure(BY_PULL_REQUEST)
    prs = green_prs(team, queued)
    requests, writes = Meter(github), Meter(github, WRITE)
    outage = github.faults.fail(call, 502, times=math.inf)
    await team.merge(*prs)
    await a_minute_passes(bot)
    assert "502" in progress(prs[0])

    await the_hour_ends(bot)
    assert writes.count <= 80 + 5 * queued  # each PR has a comment and a check to keep true
    assert requests.count <= 1000
    assert not any(map(failures, prs))

    outage.release()
    await all_checks_pass(team, *prs)
    assert {pr.state for pr in prs} == {"merged"}
    assert team.candidates() == []


async def outlasts(team, call, *prs):
    """The call fails for an hour, from the command on. The last PR is the one that needs it."""
    github, bot = team.bot.github, team.bot
    requests, writes = Meter(github), Meter(github, WRITE)
    outage = github.faults.fail(call, 502, times=math.inf)
    await team.merge(prs[-1])
    await team.run_ci()
    assert outage.hits
    await a_minute_passes(bot)
    assert "502" in progress(prs[-1])

    await the_hour_ends(bot)
    assert writes.count <= 100
    assert requests.count <= 600
    assert failures(prs[-1]) == []

    outage.release()
    await all_checks_pass(team, *prs)
    assert {pr.state for pr in prs} == {"merged"}


async def test_an_update_that_fails_for_an_hour_is_outlasted(team, repo):
    pr = team.green_pr({"a.py": "1"})
    repo.ruleset(required_checks("test", strict=True))
    await outlasts(team, "PUT .*/update-branch$", pr)


@pytest.mark.parametrize("config", [BY_API, REQUIRE_TEST], ids=["api", "push"])
async def test_a_retarget_that_fails_for_an_hour_is_outlasted(team, config):
    team.configure(config)
    low = team.green_pr({"a.py": "1"})
    high = team.green_pr({"b.py": "1"}, base=low.branch)
    await outlasts(team, f"PATCH .*/pulls/{high.number}$", low, high)


@pytest.mark.parametrize("call", ["graphql Sweep", "git fetch"])
async def test_a_read_that_fails_after_a_restart_is_named_and_outlasted(team, github, bot, call):
    pr = await team.queued_pr({"a.py": "1"})
    await bot.wait(10)
    requests = Meter(github)
    outage = github.faults.fail(call, 502, times=math.inf)
    await bot.kill()
    team.move_trunk()
    await bot.restart()
    await a_minute_passes(bot)
    assert "502" in progress(pr)

    await the_hour_ends(bot)
    assert requests.count <= 300
    outage.release()
    await all_checks_pass(team, pr)
    assert (pr.state, failures(pr)) == ("merged", []), last_word(pr)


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


async def landing_order(team, *prs):
    await all_checks_pass(team, *prs)
    assert [failures(pr) for pr in prs] == [[]] * len(prs)
    subjects = [commit.subject for commit in reversed(team.repo.log())]
    return [pr for subject in subjects for pr in prs if f"#{pr.number} " in subject]


@pytest.mark.parametrize("until", [["--until", "5d"], []], ids=["until", "open-ended"])
async def test_prs_keep_their_places_through_a_long_pause(team, github, bot, cli, until):
    early = await team.queued_pr({"a.py": "1"})
    await cli("pause", "demo/app", "--reason", "release week", *until)
    await team.run_ci()
    await bot.wait(DAY, steps=2)
    late = await team.queued_pr({"b.py": "1"})
    await team.run_ci()
    await bot.wait(4 * DAY - HOUR, steps=8)
    assert ["release week" in last_word(pr) for pr in (early, late)] == [True, True]
    assert (early.state, failures(early), failures(late)) == ("open", [], [])

    await bot.wait(HOUR)
    if not until:
        await cli("resume", "demo/app")
    assert await landing_order(team, early, late) == [early, late]


@pytest.mark.parametrize("until", [["--until", "5d"], []], ids=["runs out", "lifted"])
async def test_a_pause_that_the_bot_sleeps_through_does_not_count(team, bot, clock, cli, until):
    pr = await team.queued_pr({"a.py": "1"})
    team.report()
    await bot.kill()
    await cli("pause", "demo/app", "--reason", "release week", *until)
    clock.now += 5 * DAY + MINUTE
    if not until:
        await cli("resume", "demo/app")
    await bot.restart()
    assert await landing_order(team, pr) == [pr]


async def waits_for_its_own_check(team):
    """A PR that has two hours in all."""
    team.configure(REQUIRE_TEST + "queue: {timeout: 2h}")
    pr = team.green_pr({"a.py": "1"})
    team.repo.check(pr.head, None)
    await team.merge(pr)
    return pr


@pytest.mark.parametrize(
    "pauses",
    [
        [["--until", "3h"]],
        [["--until", "3h"], ["--until", "2h", "--branch", "main"]],
        [["--until", "9h"], ["--until", "3h"]],
    ],
    ids=["one", "overlapping", "shortened"],
)
async def test_the_deadline_moves_by_just_the_time_paused(team, bot, cli, pauses):
    pr = await waits_for_its_own_check(team)
    await bot.wait(HOUR)
    for options in pauses:
        await cli("pause", "demo/app", "--reason", "lunch", *options)
    await bot.wait(4 * HOUR - 5 * MINUTE, steps=8)
    assert failures(pr) == []
    await bot.wait(10 * MINUTE, steps=2)
    assert "I gave up" in failure(pr)


async def test_a_pause_of_another_branch_or_before_the_command_moves_no_deadline(team, bot, cli):
    await cli("pause", "demo/app", "--reason", "lunch", "--until", "1h")
    await cli("pause", "demo/app", "--reason", "frozen", "--branch", "release")
    await bot.wait(HOUR + MINUTE)
    pr = await waits_for_its_own_check(team)
    await bot.wait(2 * HOUR + 5 * MINUTE, steps=4)
    assert "I gave up" in failure(pr)


def candidates_pushed(repo):
    moves = repo.repo.activity
    return {move.ref for move in moves if CANDIDATE_PREFIX in move.ref}


@pytest.mark.parametrize(
    "config", [REQUIRE_TEST, BY_PULL_REQUEST, BY_API], ids=["push", "pull request", "api"]
)
async def test_all_hear_by_the_start_timeout_that_ci_never_reports(team, repo, bot, config):
    team.configure(config)
    prs = green_prs(team, 10)
    await team.merge(*prs)
    await bot.wait(31 * MINUTE, steps=31)
    assert [pr.number for pr in prs if "`test`" not in last_word(pr)] == []

    await bot.wait(4 * HOUR, steps=16)
    assert len(candidates_pushed(repo)) <= 5  # one for each slot, and the probe
    assert {pr.state for pr in prs} == {"open"}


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
