"""An App with no webhook URL."""

import pytest
from structlog.testing import capture_logs

from tests.harness import REQUIRE_TEST, Team


@pytest.mark.parametrize("answer", ["no url", pytest.param("not found", marks=pytest.mark.long)])
async def test_the_bot_says_that_it_polls_until_there_is_a_url(github, bot, answer):
    await bot.kill()
    await bot.start()
    url = github.webhooks.url
    if answer == "no url":
        github.webhooks.url = None
    else:
        github.faults.fail("GET /app/hook/config", 404)
    with capture_logs() as logs:
        await bot.settle()
        assert bot.server.scheduler.is_polling
        github.webhooks.url = url
        await bot.wait(60)
    assert not bot.server.scheduler.is_polling
    assert [line["event"].split(",")[0] for line in logs] == ["polling GitHub", "no longer polling"]


async def test_a_new_repository_merges_by_polling_and_quiet_rounds_are_free(github, bot):
    await bot.kill()
    await bot.start()
    github.webhooks.url = None
    await bot.settle()
    team = Team(github.add_repo("other/site"), bot)
    team.configure(REQUIRE_TEST)
    pr = team.green_pr({"a.py": "1"})
    pr.comment(f"@trunkline merge --sha {pr.head}")
    await bot.wait(10)
    assert pr.replies("Merge started")

    await bot.wait(20, steps=2)
    github.requests.clear()
    await bot.wait(10)
    assert {request["status"] for request in github.requests} == {304}

    team.report()
    await bot.wait(10)
    assert pr.state == "merged"
    assert team.trunk_was_tested()
