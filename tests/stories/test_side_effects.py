"""A refused command changes nothing, `cancel` stops all that waits, replies say what changed."""

import pytest

from bot.actions.command_limit import MAX_OUTSIDER_COMMANDS
from tests.harness import REQUIRE_TEST, failure, reviews
from tests.stories.test_revert import REVERT, merged_pr, own_prs

long = pytest.mark.long
PICK = "@trunkline cherry-pick --onto 2.x -c critical"


def lacks_a_review(team, repo, pr):
    repo.ruleset(reviews())
    return "approving review"


def is_a_draft(team, repo, pr):
    pr.set_draft()
    return "is a draft"


def lacks_a_label(team, repo, pr):
    team.configure(REQUIRE_TEST + "labels: {required: ready}")
    return "needs a label"


def has_a_locked_trunk(team, repo, pr):
    repo.protect(lock_branch=True)
    return "locked"


@pytest.mark.parametrize(
    "obstacle",
    [
        lacks_a_review,
        *(pytest.param(it, marks=long) for it in (is_a_draft, lacks_a_label, has_a_locked_trunk)),
    ],
)
async def test_merge_r_pushes_nothing_if_the_gate_will_refuse(team, repo, obstacle):
    pr = team.green_pr({"a": "1"})
    head, cause = pr.head, obstacle(team, repo, pr)
    await team.merge(pr, options="-r")
    assert cause in failure(pr)
    assert pr.head == head


@long
async def test_merge_r_gives_a_red_pr_a_new_run(team, repo):
    pr = team.green_pr({"a": "1"})
    repo.check(pr.head, "failure")
    await team.merge(pr, options="-r")
    repo.check(pr.head)
    await team.run_ci()
    assert pr.state == "merged"


@long
async def test_a_refusal_that_comes_after_the_rebase_says_so(team, repo, github, bot):
    pr = team.green_pr({"a": "1"})
    fault = github.faults.hold(f"git push .*{pr.branch}", when="after")
    team.clock.now += 6
    pr.comment("@trunkline merge -r")
    working = await bot.until(fault)
    pr.set_draft()
    fault.release()
    await working
    assert f"I had rebased the branch by then, and it stays at `{pr.head[:7]}`" in failure(pr)


@pytest.mark.parametrize("heard", [True, pytest.param(False, marks=long)])
async def test_cancel_stops_a_backport_that_waits(team, repo, github, bot, heard):
    repo.push("2.x", repo.sha())
    pr = repo.open_pr({"a": "1"})
    await team.say(pr, PICK)
    if not heard:
        github.webhooks.drop("issue_comment")
    await team.say(pr, "@trunkline cancel")
    pr.merge()
    await bot.wait(1000, steps=2)

    assert pr.replies("I will open no backport to `2.x`")
    assert not pr.replies("not in the queue")
    assert not own_prs(repo, "backport")


@long
async def test_one_cancel_names_all_that_it_stopped(team, repo):
    repo.push("2.x", repo.sha())
    pr = await team.queued_pr({"a": "1"})
    for command in "@trunkline try", PICK, "@trunkline cancel":
        await team.say(pr, command)
    assert all(f"{it} cancelled" in pr.replies()[-1] for it in ("Merge", "Try", "Cherry-pick"))
    assert not team.candidates()


@long
async def test_a_writers_cancel_stops_a_revert_and_the_authors_does_not(team, repo):
    pr = merged_pr(repo, {"a": "1"}, by="outsider")
    await team.say(pr, REVERT)
    (revert,) = own_prs(repo, "revert")
    await team.say(pr, "@trunkline cancel", by="outsider")
    assert revert.state == "open"
    await team.say(pr, "@trunkline cancel")
    await team.run_ci()

    assert pr.replies("Revert cancelled")
    assert revert.state == "closed"
    assert "a" in repo.files()


async def test_a_repeated_merge_says_what_changed(team, repo):
    team.configure(REQUIRE_TEST + "labels: {blocking_issue: [sev]}")
    repo.api("admin", "POST", "issues", {"title": "Outage", "labels": ["sev"]})
    pr = await team.queued_pr({"a": "1"})
    for options, by, told in [
        ("", "maintainer", "keeps its place. Nothing changed."),
        ("-g -p 2", "maintainer", "is now a merge that needs every check green. Its priority is"),
        ('-f "on fire"', "maintainer", "The earlier merge of"),
        ('-f "on fire"', "admin", "is now a forced merge, which skips CI. It moves to the front."),
    ]:
        assert pr.state == "open"
        await team.say(pr, f"@trunkline merge {options}", by=by)
        assert told in pr.replies()[-1]
    assert "keeps its place" not in pr.replies()[-1]
    assert pr.state == "merged"


@pytest.mark.parametrize("count", [MAX_OUTSIDER_COMMANDS + 3, pytest.param(500, marks=long)])
async def test_a_flood_of_cancels_is_capped_and_a_real_one_still_works(team, repo, bot, count):
    pr = team.green_pr({"a": "1"}, by="outsider")
    for _ in range(count):
        pr.comment("@trunkline cancel", by="outsider")
    await bot.settle()
    assert len(pr.replies()) == MAX_OUTSIDER_COMMANDS
    assert len(bot.github.requests) < 10 * MAX_OUTSIDER_COMMANDS

    await team.merge(pr, options=f"--sha {pr.head}")
    await team.say(pr, "@trunkline cancel", by="outsider")
    await team.run_ci()
    assert pr.replies("Merge cancelled")
    assert pr.state == "open"


@long
async def test_a_refused_merge_g_leaves_the_earlier_merge_alone(team, repo):
    pr = await team.queued_pr({"a": "1"})
    repo.status(pr.head, "failure", "codecov/patch")
    await team.merge(pr, options="-g")
    assert "`codecov/patch`" in failure(pr)
    assert "The earlier merge of" in failure(pr)
    await team.run_ci()
    assert pr.state == "merged"


@long
@pytest.mark.parametrize("has_own_command", [False, True])
async def test_a_repeated_merge_sets_the_terms_of_the_prs_that_it_took_along(
    team, repo, has_own_command
):
    team.configure(REQUIRE_TEST + "labels: {blocking_issue: [sev]}")
    repo.api("admin", "POST", "issues", {"title": "Outage", "labels": ["sev"]})
    low = team.green_pr({"low": "1"})
    high = team.green_pr({"high": "1"}, base=low.branch)
    repo.check(low.head, "failure", name="lint")
    team.clock.now += 1
    await team.merge(*[low] * has_own_command, high, options="-i")
    repo.check(low.head, name="lint")
    await team.merge(high)
    team.clock.now += 1
    repo.check(low.head, "failure", name="lint")
    repo.api("admin", "PATCH", "issues/1", {"state": "closed"})
    await team.bot.wait(120)
    await team.run_ci()
    assert ("low" in repo.files()) == has_own_command


@pytest.mark.long
async def test_a_refused_merge_with_a_rebase_is_offered_again_with_it(team, repo):
    pr = team.green_pr({"a.py": "1"})
    repo.ruleset(reviews())
    await team.merge(pr, options="-r")

    assert "comment `@trunkline merge -r`" in failure(pr)
