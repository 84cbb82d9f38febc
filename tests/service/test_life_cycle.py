"""Repositories and installations come, move and go."""

import math
import shutil

import pytest
from sqlalchemy import select

from bot.service.pruning import DAY
from bot.store.queue_tables import Entry
from bot.store.tables import Repo
from tests.harness import REQUIRE_TEST, Team, failure, progress


async def stored(bot, column):
    async with bot.session() as db:
        return list(await db.scalars(select(column)))


@pytest.mark.long
async def test_merges_outlive_an_unannounced_rename_and_a_transfer(team, repo, github, bot):
    github.add_repo("other/site")
    pr = await team.queued_pr({"a.py": "1"})
    github.webhooks.drop("repository")
    repo.api("admin", "PATCH", "", {"name": "renamed"})
    await team.run_ci()
    assert (pr.state, "Landed" in progress(pr)) == ("merged", True)

    pr = await team.queued_pr({"b.py": "1"})
    github.webhooks.resume()
    team.report()
    repo.api("admin", "POST", "transfer", {"new_owner": "other"})
    await bot.wait(10, steps=2)

    assert pr.state == "merged"
    assert "/other/renamed/commit/" in progress(pr)


async def test_nothing_is_written_to_a_repository_that_takes_the_old_name(team, repo, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.webhooks.drop("repository", "installation_repositories")
    repo.api("admin", "PATCH", "", {"name": "renamed"})
    successor = github.add_repo("demo/app")
    bystander = successor.open_pr({"z.py": "1"})
    await github.drained()
    successor.repo.refs["refs/heads/dev"] = successor.repo.refs.pop("refs/heads/main")
    successor.repo.default_branch = "dev"
    team.move_trunk()
    await bot.settle()
    await team.run_ci()
    assert (bystander.number, bystander.replies()) == (pr.number, [])
    assert pr.state == "merged"


async def test_comments_wait_for_the_new_name_once_the_old_is_found_taken(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "chores: {welcome: Hello}")
    await team.queued_pr({"a.py": "1"})
    unsent = github.faults.fail("POST .*/comments$", 502, times=math.inf)
    pr = repo.open_pr({"b.py": "1"}, by="outsider")
    await team.say(pr, "@trunkline status")
    unlisted = github.faults.fail("GET /installation/repositories", 502, times=math.inf)
    github.webhooks.drop()
    repo.api("admin", "PATCH", "", {"name": "renamed"})
    successor = github.add_repo("demo/app")
    bystanders = [successor.open_pr({name: "1"}) for name in "yz"]
    await bot.wait(60)

    unsent.release()
    github.faults.fail("graphql", 502, times=math.inf)
    await bot.wait(120, steps=2)
    assert unlisted.hits
    github.faults.clear()
    await bot.wait(600, steps=2)
    assert [bystander.replies() for bystander in bystanders] == [[], []]
    assert len(pr.replies()) == 2


async def test_a_stray_candidate_is_deleted_unless_it_is_another_apps(team, repo, github, bot):
    await team.queued_pr({"a.py": "1"})
    app = github.world.app.id
    own, foreign = f"trunkline/queue/{app}-0123456789ab", f"trunkline/queue/{app}1-0123456789ab"
    for branch in own, foreign:
        repo.push(branch, repo.sha())
    await bot.wait(60)
    assert {own, foreign} & repo.branches("trunkline/queue/").keys() == {foreign}


async def test_removal_ends_a_merge_and_what_is_said_meanwhile_is_no_command(
    team, repo, github, bot
):
    queued, unheard = await team.queued_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    github.uninstall(repo)
    await bot.settle()
    assert await stored(bot, Entry.state) == ["failed"]

    github.requests.clear()
    await team.merge(unheard)
    await bot.wait(300, steps=2)
    assert github.requests == []

    github.install(repo)
    await bot.wait(1)
    await bot.wait(120, steps=2)
    assert "no longer installed" in failure(queued)
    assert (unheard.replies(), team.candidates()) == ([], [])
    await team.merge(unheard)
    assert unheard.replies("Merge started")


async def test_a_landing_that_a_removal_left_unanswered_is_owned_up_to(team, repo, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    push = github.faults.hold("git push demo/app refs/heads/main", when="after")
    team.report()
    working = await bot.until(push)
    working.cancel()
    await bot.kill()
    push.release()
    github.uninstall(repo)
    github.faults.fail("git .*", times=100)
    await bot.restart()
    assert await stored(bot, Entry.state) == ["failed"]

    github.faults.clear()
    github.install(repo)
    await bot.wait(60, steps=2)
    assert "whether the PR landed" in failure(pr)
    assert await stored(bot, Entry.state) == ["landed"]
    assert "Landed" in progress(pr)


@pytest.mark.long
async def test_a_command_is_heard_where_the_webhook_of_the_return_was_lost(team, repo, github, bot):
    github.uninstall(repo)
    await bot.settle()
    github.webhooks.drop("installation_repositories")
    github.install(repo)
    await team.queued_pr({"a.py": "1"})


async def test_a_comment_from_just_before_the_installation_is_no_command(github, bot):
    team = Team(github.add_repo("demo/new", install=False), bot)
    pr = team.green_pr({"a.py": "1"})
    await team.merge(pr)
    await bot.wait(30)
    github.install(team.repo)
    await bot.settle()
    pr.comment("Is anybody there?")
    await bot.wait(120, steps=2)
    assert not pr.replies("Merge")


async def test_a_suspension_keeps_the_queue_and_a_cancel_written_during_it(team, github, bot):
    kept, cancelled = await team.queued_pr({"a.py": "1"}), await team.queued_pr({"b.py": "1"})
    github.suspend()
    await bot.settle()
    github.requests.clear()
    github.webhooks.drop()
    await team.say(cancelled, "@trunkline cancel")
    await bot.wait(300, steps=2)
    assert github.requests == []
    assert await stored(bot, Repo.trouble) == ["the App is suspended"]

    github.webhooks.resume()
    github.suspend(False)
    await team.run_ci()
    assert (kept.state, cancelled.state) == ("merged", "open")


@pytest.mark.long
async def test_an_installation_that_could_not_be_listed_is_listed_a_minute_later(github, bot):
    github.faults.fail("GET /installation/repositories", skip=1, times=2)
    team = Team(github.add_repo("other/site"), bot)
    team.configure(REQUIRE_TEST)
    await bot.settle()
    github.webhooks.drop()
    pr = team.green_pr({"a.py": "1"})
    await team.merge(pr)
    assert not pr.replies()
    await bot.wait(120, steps=2)
    assert pr.replies("Merge started")


@pytest.mark.long
async def test_a_mirror_may_vanish_is_tidied_when_idle_and_goes_with_its_repository(
    team, repo, github, bot
):
    mirror = bot.settings.data_dir / "mirrors" / f"{repo.repo.id}.git"
    pr = await team.queued_pr({"a.py": "1"})
    shutil.rmtree(mirror)
    await team.run_ci()
    assert pr.state == "merged"

    await bot.wait(3600)
    async with bot.session() as db:
        git = bot.server.services.mirror(await db.get(Repo, repo.repo.id))
    await git.run("update-ref", "refs/fetched/1/ancient", repo.tip("main"))
    await bot.wait(DAY)
    assert b"ancient" not in (await git.run("for-each-ref")).output

    repo.api("admin", "DELETE")
    await bot.wait(3600, steps=2)
    await bot.wait(3600)
    assert not mirror.exists()
