"""No command is lost in a repository that the bot has yet to list."""

import pytest
from sqlalchemy import select

from bot.store.replica_tables import Removal
from tests.harness import Bot

HELP = "@trunkline help"


async def test_a_server_killed_before_its_first_survey_hears_what_was_said_while_it_was_down(
    repo, github, clock, internal_errors
):
    bot, pr = Bot(github, clock), repo.open_pr({"a.py": "1"})
    pr.comment(HELP)  # before its time
    await github.drained()
    clock.now += 5.5
    await bot.start()
    await bot.kill()
    pr.comment(HELP)
    await github.drained()

    clock.now += 100
    await bot.start()
    try:
        repo.check(pr.head)  # the first webhook that it ever gets
        await bot.settle()
        assert len(pr.replies("trunkline merge")) == 1
    finally:
        await bot.kill()


async def test_a_command_in_the_second_of_the_installation_needs_no_webhook(github, bot, clock):
    repo = github.add_repo("demo/new", install=False)
    pr = repo.open_pr({"a.py": "1"})
    github.webhooks.hold("installation_repositories")
    github.webhooks.drop("issue_comment")
    github.install(repo)
    pr.comment(HELP)
    clock.now += 2
    github.webhooks.resume()
    await bot.settle()
    await bot.wait(60, steps=2)
    assert pr.replies("trunkline merge")


@pytest.mark.parametrize("lost", ["installation_repositories", "issue_comment"])
async def test_a_command_outlasts_a_listing_that_lags_behind_the_webhooks(github, bot, clock, lost):
    github.webhooks.drop(lost)
    repo = github.add_repo("demo/new")
    pr = repo.open_pr({"a.py": "1"})
    pr.comment(HELP)
    clock.now += 2
    github.installation().repos.remove(repo.repo)
    await bot.settle()
    await bot.wait(60)
    github.installation().repos.append(repo.repo)
    await bot.wait(60)
    assert pr.replies("trunkline merge")

    github.requests.clear()
    await bot.wait(60)
    assert not [request for request in github.requests if "installation" in request["path"]]


async def test_one_listing_that_misses_a_repository_does_not_remove_it(repo, github, bot, clock):
    github.installation().repos.remove(repo.repo)
    listing = github.faults.hold("GET /installation/repositories", when="after")
    clock.now += 3600
    working = await bot.until(listing)
    github.installation().repos.append(repo.repo)
    listing.release()
    await working
    async with bot.session() as db:
        assert await db.scalar(select(Removal)) is None
