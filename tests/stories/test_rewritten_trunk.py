"""A command pins what a PR brings. Commits that an admin pushed off the trunk stay off."""

import pytest

from tests.harness import REQUIRE_TEST, failure, required_checks

long = pytest.mark.long


@pytest.fixture
def clean(team, repo):
    return repo.sha()


def leak(repo):
    return repo.commit("main", {"leaked.env": "KEY=1"}, by="admin", message="Add the keys")


def rewrite(team, repo, clean):
    team.clock.now += 1
    repo.commit("main", {"rewritten": "1"}, by="admin", onto=clean)


@pytest.mark.parametrize(
    ("method", "land", "heard"),
    [
        ("merge", "push", True),
        pytest.param("squash", "api", False, marks=long),
        pytest.param("rebase", "push", False, marks=long),
        pytest.param("merge", "api", True, marks=long),
    ],
)
async def test_the_merge_stops_and_names_the_commits(team, repo, github, method, land, heard):
    team.configure(REQUIRE_TEST + f"merge: {{method: {method}, land: {land}}}")
    clean, leaked = repo.sha(), leak(repo)
    pr, sound = team.green_pr({"a": "1"}, onto="main"), team.green_pr({"b": "1"}, onto=clean)
    team.move_trunk()
    await team.merge(pr, sound)
    team.report()
    if not heard:
        github.webhooks.drop("push")
    rewrite(team, repo, clean)
    team.tested.clear()
    await team.bot.wait(5)
    await team.run_ci()

    assert f"bring back `{leaked[:7]}` (`Add the keys`)" in failure(pr)
    assert {"a", "b", "leaked.env"} & set(repo.files()) == {"b"}
    assert not any("leaked.env" in files for files in team.tested)


@long
@pytest.mark.parametrize("options", ["", "-r"])
async def test_a_rewrite_before_the_bot_reads_the_command_counts(team, repo, bot, clean, options):
    leaked = leak(repo)
    pr, sound = team.green_pr({"a": "1"}, onto="main"), team.green_pr({"b": "1"}, onto=clean)
    head = pr.head
    team.clock.now += 6
    for each in pr, sound:
        each.comment(f"@trunkline merge {options * (each is pr)}")
    rewrite(team, repo, clean)
    await bot.settle()
    await team.run_ci()

    assert leaked[:7] in failure(pr)
    assert (pr.head, sound.state) == (head, "merged")


@long
async def test_a_trunk_that_is_only_wound_back_counts(team, repo, bot, clean):
    leak(repo)
    pr = repo.open_pr({"a": "1"})
    await team.merge(pr)
    repo.push("main", clean, by="admin")
    repo.check(pr.head)
    await bot.settle()

    assert "was rewritten" in failure(pr)
    assert repo.sha() == clean


@long
async def test_a_new_command_lands_what_the_pr_shows_by_then(team, repo, clean):
    leak(repo)
    pr = team.green_pr({"a": "1"}, onto="main")
    rewrite(team, repo, clean)
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged"


@long
async def test_what_the_bots_own_update_took_in_counts(team, repo, bot, clean):
    pr = team.green_pr({"a": "1"})
    leaked = leak(repo)
    ruleset = repo.ruleset(required_checks("test", strict=True))
    await team.merge(pr)
    assert "leaked.env" in repo.files(pr.head)
    repo.api("admin", "DELETE", f"rulesets/{ruleset['id']}")
    rewrite(team, repo, clean)
    repo.check(pr.head)
    await bot.wait(5)
    await team.run_ci()

    assert leaked[:7] in failure(pr)
    assert "leaked.env" not in repo.files()


@long
async def test_a_lower_pr_that_was_taken_off_again_does_not_come_back(team, repo, bot, clean):
    low = await team.queued_pr({"low": "1"})
    high = repo.open_pr({"high": "1"}, base=low.branch)
    await team.merge(high)
    await team.run_ci()
    assert "low" in repo.files()
    rewrite(team, repo, clean)
    repo.check(high.head)
    await bot.wait(5)
    await team.run_ci()

    assert low.head[:7] in failure(high)
    assert "low" not in repo.files()


@long
async def test_a_rewrite_that_slips_under_the_merge_api_is_owned_up_to(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    clean, _ = repo.sha(), leak(repo)
    pr = team.green_pr({"a": "1"}, onto="main")
    fault = github.faults.hold("PUT .*/merge$")
    team.clock.now += 6
    pr.comment("@trunkline merge")
    working = await bot.until(fault)
    repo.push("main", clean, by="admin")
    fault.release()
    await working
    assert pr.replies("may have brought back what was removed")


@long
async def test_a_rebase_does_not_pass_them_off_as_the_prs_own(team, repo, bot, clean):
    leaked = leak(repo)
    pr = team.green_pr({"a": "1"}, onto="main")
    head = pr.head
    for command in "rebase", "merge":
        team.clock.now += 6
        pr.comment(f"@trunkline {command}")
    rewrite(team, repo, clean)
    await bot.settle()

    assert leaked[:7] in pr.replies("Rebase failed")[0]
    assert leaked[:7] in failure(pr)
    assert pr.head == head


@long
async def test_a_try_that_waits_does_not_push_them_again(team, repo, bot, clean):
    leaked = leak(repo)
    sound, pr = team.green_pr({"a": "1"}, onto=clean), team.green_pr({"b": "1"}, onto="main")
    for each in sound, pr:
        await team.say(each, "@trunkline try")
    team.report()
    rewrite(team, repo, clean)
    await bot.wait(120, steps=4)

    assert leaked[:7] in pr.replies("Try failed")[0]
    assert not team.candidates()
