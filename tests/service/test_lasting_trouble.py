"""Outages, spent budgets, wrong clocks and full disks cost little, show, and end unaided."""

import asyncio
import math
import resource
import shutil
from collections import Counter
from email.utils import formatdate
from itertools import pairwise

import aiohttp
import pytest
from sqlalchemy import func, select

from bot.commands.model import Merge
from bot.facts import User
from bot.github.breaker import Breaker, route
from bot.github.errors import Postponed, Unavailable
from bot.github.transport import Reply
from bot.lifecycle.retry import MAX_DELAY, Failure, after_failure
from bot.service import commands
from bot.store.operator import Operator
from bot.store.tables import Delivery
from tests.harness import REQUIRE_TEST, Bot, failures, progress

pytestmark = pytest.mark.long

HOUR, DAY = 3600, 86400
BY_PULL_REQUEST = REQUIRE_TEST + "queue: {trigger: pull_request}\n"
REAL_LIMITS = {"writes_per_minute": 80, "writes_per_hour": 500}


def green_prs(team, count):
    return [team.green_pr({f"{number}.py": "1"}) for number in range(count)]


@pytest.mark.parametrize(
    ("call", "command"),
    [
        ("graphql Sweep", None),
        ("git fetch", None),
        ("GET .*/reviewer/permission", "status"),
        ("POST .*/comments", "status"),
        ("POST .*/labels", "label urgent"),
    ],
)
async def test_webhooks_do_not_hasten_a_failing_step(team, repo, github, bot, call, command):
    repo.api("admin", "POST", "labels", {"name": "urgent"})
    pr, other = await team.queued_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    repo.check(*team.candidates(), None)
    await bot.settle()
    fault = github.faults.fail(call, 502, times=math.inf)
    team.move_trunk()
    if command:
        by = "reviewer" if "reviewer" in call else "maintainer"
        await team.say(pr, "@trunkline " + command, by=by)
    await bot.wait(1200, steps=6)
    before = len(fault.hits)
    for _ in range(30):
        other.comment("Any news?")
        repo.check(other.head)
        await bot.wait(2)
    assert before > 0
    assert len(fault.hits) - before <= 2


async def test_a_new_command_does_not_wait_for_an_old_ones_retry(team, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.fail("GET .*/reviewer/permission", 502, times=math.inf)
    await team.say(pr, "@trunkline status", by="reviewer")
    await bot.wait(1200, steps=6)
    github.faults.clear()
    await team.say(pr, "@trunkline cancel")
    assert "Cancelled" in progress(pr)


async def test_candidate_prs_that_cannot_be_opened_cost_few_writes(team, github, bot):
    team.configure(BY_PULL_REQUEST)
    fault = github.faults.fail("POST .*/pulls$", 502, times=math.inf)
    prs = [await team.queued_pr({f"{number}.py": "1"}) for number in range(4)]
    await bot.wait(60, steps=30)
    await bot.wait(HOUR - 60, steps=118)
    assert len(fault.hits) <= 60
    assert "GitHub answered 502" in progress(prs[0])

    github.faults.clear()
    await bot.wait(MAX_DELAY, steps=6)
    await team.run_ci()
    assert [pr.state for pr in prs] == ["merged"] * 4


async def call_for_an_hour(clock, subjects, fails):
    """Each subject retries by the policy until it succeeds. Gives the calls, and who is left."""
    breaker, calls, retries = Breaker(clock), Counter(), dict.fromkeys(subjects)
    for _ in range(HOUR):
        for subject, retry in list(retries.items()):
            if retry and not retry.is_due(clock.now):
                continue
            try:
                async with breaker.guard("POST /pulls", subject):
                    calls[subject] += 1
                    if fails(subject):
                        raise Unavailable("GitHub answered 502")
                del retries[subject]
            except Unavailable as error:
                assert str(error) == "GitHub answered 502"
                assert isinstance(error, Postponed) == bool(error.retry_at)
                retries[subject] = after_failure(retry, Failure("", error.retry_at), clock.now)
        clock.now += 1
    return calls, set(retries)


@pytest.mark.parametrize(("subjects", "most"), [(1, 40), (2, 80), (4, 40), (500, 80)])
async def test_an_outage_costs_no_more_for_many_prs(clock, subjects, most):
    calls, _ = await call_for_an_hour(clock, map(str, range(subjects)), lambda _: True)
    assert 20 < calls.total() <= most


async def test_prs_whose_calls_always_fail_starve_no_other(clock):
    mended_at = clock.now + 600
    broken = {"a", "b", "c"}
    _, left = await call_for_an_hour(
        clock, [*broken, "sound"], lambda subject: subject in broken or clock.now < mended_at
    )
    assert left == broken


async def test_a_broken_repository_keeps_no_other_waiting(clock):
    breaker = Breaker(clock)
    for number in range(20):
        clock.now += MAX_DELAY
        with pytest.raises(Unavailable, match="502"):
            async with breaker.guard("PullRequest", f"broken {number}", 1):
                raise Unavailable("GitHub answered 502")
    with pytest.raises(Postponed):
        async with breaker.guard("PullRequest", "broken 20", 1):
            pass
    async with breaker.guard("PullRequest", "sound", 2):
        pass


async def test_a_flood_of_failing_commands_lets_the_bot_rest(team, github, bot, monkeypatch):
    monkeypatch.setattr(commands, "MAX_SURVEYED", 2)
    monkeypatch.setattr(commands, "MAX_AT_ONCE", 2)
    prs = green_prs(team, 5)
    await bot.settle()
    github.faults.fail("graphql PullRequest", 502, times=math.inf)
    for pr in prs:
        pr.comment("@trunkline status")
    async with asyncio.timeout(60):  # a busy loop never settles
        await bot.settle()
    github.faults.clear()
    await bot.wait(60, steps=6)
    assert [len(pr.replies()) for pr in prs] == [1] * 5


async def test_one_denial_after_an_outage_empties_no_queue(team, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.fail("graphql Sweep", 502, times=math.inf)
    await bot.wait(180, steps=3)
    github.faults.clear()
    denial = github.faults.fail(
        "graphql Sweep", 403, message="Resource not accessible by integration"
    )
    await bot.wait(90)
    assert denial.hits
    await team.run_ci()
    assert (pr.state, failures(pr)) == ("merged", [])


def test_calls_are_of_one_kind_whatever_they_are_about():
    assert route("PUT", "/repos/a/b/pulls/1/merge") == "PUT /pulls/*/merge"
    assert route("GET", "/repos/a/b/rules/branches/x/1?page=2") == "GET /rules/branches/*"
    assert route("GET", "https://h/api/v3/repositories/7/issues/2/comments") == route(
        "GET", "/repos/a/labels/issues/31/comments"
    )


@pytest.mark.parametrize("bot_settings", [REAL_LIMITS])
async def test_130_commands_at_once_are_all_answered_and_landings_go_on(team, github, bot):
    team.configure(BY_PULL_REQUEST)
    prs = green_prs(team, 130)
    await bot.settle()
    github.faults.write_limit()
    github.faults.rate_limit(5000)
    await team.merge(*prs)
    await team.say(prs[-1], "@trunkline status")
    await team.say(prs[-2], "@trunkline cancel")
    assert all(len(pr.replies()) == 1 for pr in prs[-2:])

    await bot.wait(60)
    assert all("rate limit" in progress(pr) for pr in prs[:-2])
    landed = []
    for _ in range(6):
        team.report()
        await bot.wait(300)
        landed.append(sum(pr.state == "merged" for pr in prs))
        answered = len(prs[-2].replies())
        await team.say(prs[-2], "@trunkline status")
        assert len(prs[-2].replies()) == answered + 1
    assert landed[1] > 0
    assert all(now > before or now == 129 for before, now in pairwise(landed))
    assert not any(failures(pr) for pr in prs)
    assert all(request["status"] != 403 for request in github.requests)


@pytest.mark.parametrize("bot_settings", [{"writes_per_hour": 30}])
async def test_a_budget_that_runs_out_later_shows_on_a_waiting_pr(team, repo, bot):
    pr, chatty = repo.open_pr({"a.py": "1"}), repo.open_pr({"b.py": "1"})
    repo.check(pr.head, None)
    await team.merge(pr)
    assert "rate limit" not in progress(pr)
    for _ in range(16):
        await team.say(chatty, "@trunkline help")
    team.move_trunk()
    repo.check(pr.head)
    await bot.wait(60, steps=6)
    assert "rate limit" in progress(pr)
    await team.run_ci()
    assert pr.state == "merged"
    await bot.wait(HOUR)
    assert "Landed" in progress(pr)
    assert "rate limit" not in progress(pr)


class WrongClock:
    def __init__(self, true):
        self.true, self.error = true, 0

    def __call__(self):
        return self.true() + self.error


async def deliveries(bot):
    async with bot.session() as db:
        return await db.scalar(select(func.count(Delivery.id)))


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("error", [DAY, -DAY, 40 * DAY])
async def test_a_clock_that_is_wrong_for_two_minutes_harms_nothing(
    team, repo, github, bot, clock, error, restarts
):
    async def run_with(error):
        wrong.error = error
        if restarts:
            await restart()
        for _ in range(2):
            clock.now += 60
            await bot.settle()

    async def restart():
        bot.clock = wrong
        await bot.restart()
        bot.clock = clock

    wrong = WrongClock(clock)
    await restart()
    team.configure(REQUIRE_TEST + "queue: {timeout: 2h}")
    await bot.wait(HOUR)
    first, second = await team.queued_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    repo.check(*team.candidates(), None)
    await bot.settle()
    stored = await deliveries(bot)

    await run_with(error)
    await team.merge(second)
    assert await deliveries(bot) > stored
    await run_with(0)
    await team.run_ci()
    assert [(pr.state, failures(pr)) for pr in (first, second)] == [("merged", [])] * 2
    assert "Landed" in progress(second)
    assert all(request["status"] != 401 for request in github.requests)

    github.webhooks.drop()
    unheard = repo.open_pr({"c.py": "1"})
    await team.say(unheard, "@trunkline help")
    await bot.wait(60)
    assert unheard.replies()


@pytest.mark.parametrize("error", [DAY, -DAY])
async def test_a_replica_with_a_wrong_clock_misleads_no_other(
    team, repo, github, clock, postgres, tmp_path, bot, error
):
    await bot.kill()
    wrong = WrongClock(clock)
    first = team.bot = Bot(github, clock, database_url=postgres, data_dir=tmp_path / "first")
    second = Bot(github, wrong, database_url=postgres, data_dir=tmp_path / "second")
    try:
        await first.restart()
        await second.restart()
        team.configure(REQUIRE_TEST + "queue: {timeout: 2h}")
        pr = await team.queued_pr({"a.py": "1"})
        wrong.error = error
        for _ in range(2):
            clock.now += 60
            await second.settle()
        await team.run_ci()
        assert (pr.state, failures(pr)) == ("merged", [])
    finally:
        await first.kill()
        await second.kill()


def rewrite_answers(bot, monkeypatch, rewrite):
    """Stand in for a proxy that changes the headers of GitHub's answers."""
    transport = bot.server.services.github.transport
    send = transport._send

    def proxied(verb, url, headers, body):
        reply = send(verb, url, headers, body)
        return Reply(reply.status, rewrite(verb, dict(reply.headers)), reply.text)

    monkeypatch.setattr(transport, "_send", proxied)


async def test_a_cached_answer_does_not_set_the_clock_back(bot, clock, monkeypatch):
    old = {"date": formatdate(clock.now - HOUR, usegmt=True)}
    rewrite_answers(bot, monkeypatch, lambda verb, sent: sent | old if verb == "GET" else sent)
    await bot.server.services.github.installations()
    assert bot.server.services.clock() == pytest.approx(clock.now, abs=1)


async def test_with_no_date_header_the_bot_works_after_a_suspend(team, bot, monkeypatch):
    rewrite_answers(bot, monkeypatch, lambda _, sent: sent | {"date": ""})
    await bot.wait(DAY)
    pr = await team.queued_pr({"a.py": "1"})
    await team.run_ci()
    assert pr.state == "merged"


async def test_a_cancel_stops_a_merge_from_a_cli_whose_clock_is_ahead(team, repo, bot, clock):
    pr = team.green_pr({"a.py": "1"})
    await bot.wait(5)
    user = repo.api("maintainer", "GET", "collaborators/maintainer/permission")["user"]
    async with bot.session() as db:
        operator = Operator(db, repo.repo.id, "root", clock.now + HOUR)
        await operator.command(pr.number, Merge(), User(user["id"], user["login"]))
    await bot.wait(5)
    assert team.candidates()
    await bot.wait(5)
    await team.say(pr, "@trunkline cancel")
    await team.run_ci()
    assert pr.state == "open"
    assert "Cancelled" in progress(pr)


async def test_a_listing_that_fails_stops_no_sweep(team, repo, github, bot):
    pr = repo.open_pr({"a.py": "1"})
    await bot.wait(120, steps=2)
    listings = github.faults.fail("GET /app/installations", 502, times=math.inf)
    await bot.wait(2 * HOUR, steps=4)
    github.webhooks.drop()
    await team.say(pr, "@trunkline help")
    await bot.wait(60)
    assert listings.hits
    assert pr.replies()


async def readiness(bot):
    bot.clock.now += 5
    url = f"http://127.0.0.1:{bot.server.port}/readyz"
    async with aiohttp.ClientSession() as client, client.get(url) as reply:
        return reply.status, await reply.text()


async def test_it_is_not_ready_while_no_file_can_grow(team, bot, capsys):
    pr = await team.queued_pr({"a.py": "1"})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        status, text = await readiness(bot)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, "disk may be full" in text) == (503, True)
    assert await readiness(bot) == (200, "ready\n")
    await team.run_ci()
    assert pr.state == "merged"


async def test_it_is_not_ready_while_the_mirrors_disk_is_full(team, bot, monkeypatch):
    await team.queued_pr({"a.py": "1"})
    usage = shutil.disk_usage(bot.settings.data_dir)
    with monkeypatch.context() as patch:
        full = usage._replace(free=0)
        patch.setattr(shutil, "disk_usage", lambda at: full if at.name == "mirrors" else usage)
        status, text = await readiness(bot)
    assert (status, "data folder" in text) == (503, True)
    assert await readiness(bot) == (200, "ready\n")
