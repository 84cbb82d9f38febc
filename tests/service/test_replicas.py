"""Two servers on one PostgreSQL database."""

import pytest

from tests.harness import REQUIRE_TEST, Bot, Team, failures, progress, reviews
from tests.store.databases import cut_locks


@pytest.fixture
def bot_settings(postgres):
    return {"database_url": postgres}


@pytest.fixture
async def second(bot, github, clock, postgres, tmp_path):
    """Webhooks now arrive here. Each replica works only when the story settles it."""
    replica = Bot(github, clock, database_url=postgres, data_dir=tmp_path / "second")
    await replica.start()
    await replica.settle()
    yield replica
    await replica.kill()


async def test_a_merge_moves_between_replicas_which_share_their_safety_requests(
    team, repo, github, bot, second, clock
):
    pr = await team.queued_pr({"a.py": "1"})
    repo.check(team.candidates()[0], None)
    await bot.wait(180)
    github.requests.clear()
    for replica in second, bot, second:
        await replica.wait(60)
        await bot.settle()
        await second.settle()
    assert len(github.requests) == 3

    team.report()
    await second.wait(5, steps=2)

    assert pr.state == "merged"
    assert team.trunk_was_tested()
    assert len(pr.replies()) == 1


async def test_a_replica_does_not_judge_by_what_it_remembers_from_before_anothers_visit(
    team, repo, bot, second
):
    ruleset = repo.ruleset(reviews(1), bypass="always")
    pr = repo.open_pr({"a.py": "1"})
    await team.merge(pr)
    assert len(failures(pr)) == 1
    repo.api("admin", "DELETE", f"rulesets/{ruleset['id']}")
    await Team(repo, second).merge(pr)

    repo.check(pr.head)
    await bot.wait(5, steps=2)

    assert (pr.state, len(failures(pr))) == ("merged", 1)


async def test_a_comment_doubled_by_a_frozen_replica_is_deleted(
    team, github, bot, second, clock, postgres
):
    pr = team.green_pr({"a.py": "1"})
    post = github.faults.hold(r"POST .*/comments")
    clock.now += 6
    pr.comment("@trunkline merge")
    frozen = await bot.until(post)
    await cut_locks(postgres)
    await second.settle()
    post.release()
    await frozen
    assert len(pr.replies("Merge started")) == 2

    await second.wait(20)
    assert len(pr.replies()) == 1
    await team.run_ci()
    assert "Landed" in progress(pr)
    assert len(team.tested) == 1


async def test_a_landing_that_a_frozen_replica_had_begun_happens_once(
    team, repo, github, bot, second, postgres
):
    team.configure(REQUIRE_TEST + "merge: {method: squash, land: push}")
    pr = await team.queued_pr({"a.py": "1"})
    length = len(repo.log())
    push = github.faults.hold("git push demo/app refs/heads/main")
    team.report()
    frozen = await bot.until(push)
    await cut_locks(postgres)
    await second.wait(5)
    push.release()
    await frozen
    await bot.wait(5)

    assert len(repo.log()) == length + 1
    assert team.trunk_was_tested()
    assert ["Landed" in body for body in pr.replies()] == [True]
