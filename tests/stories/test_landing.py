"""A change is tested on the trunk that it joins, and lands once."""

import pytest

from tests.harness import REQUIRE_TEST, failure, failures, progress, required_checks


async def test_a_green_pr_is_tested_on_the_trunk_and_lands(team, repo):
    pr = await team.queued_pr({"a.py": "1"}, title="Add a")
    assert pr.head[:7] in progress(pr)
    assert "ETA: unknown" in progress(pr)
    (candidate,) = team.candidates()
    assert "a.py" not in repo.files()

    await team.run_ci()

    assert repo.tree("main") == repo.tree(candidate)
    assert repo.log()[0].subject == f"Merge pull request #{pr.number} from demo/{pr.branch}"
    assert candidate not in {commit.sha for commit in repo.log()}
    assert pr.state == "merged"
    assert len(pr.replies()) == 1
    assert f"**Landed** as [`{repo.tip('main')[:7]}`]" in progress(pr)
    assert team.candidates() == []


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
async def test_a_batch_lands_the_tested_tree_with_each_pr_in_its_own_commit(team, repo, method):
    team.configure(REQUIRE_TEST + f"queue: {{slots: 1}}\nmerge: {{method: {method}, land: push}}")
    prs = [team.green_pr({f"{name}.py": name}) for name in "abc"]
    await team.merge(*prs)
    await team.run_ci()

    assert team.trunk_was_tested()
    assert len(team.tested) < 3
    for commit in repo.log()[:3]:
        assert len(repo.files(commit.sha).keys() - repo.files(commit.parents[0]).keys()) == 1
        assert len(commit.parents) == (2 if method == "merge" else 1)
    assert {pr.state for pr in prs} == {"merged" if method == "merge" else "closed"}


@pytest.mark.parametrize("land", ["push", "api"])
async def test_a_squashed_commit_keeps_its_author_and_co_authors(team, repo, land):
    team.configure(REQUIRE_TEST + f"merge: {{method: squash, land: {land}}}")
    settings = {"squash_merge_commit_title": "PR_TITLE", "squash_merge_commit_message": "PR_BODY"}
    repo.api("admin", "PATCH", "", settings)
    body = "🎉 Done <!-- hint --> thanks @reviewer\n\nCo-authored-by: Pair <pair@example.com>"
    pr = team.green_pr({"a.py": "1"}, title="Add a", body=body)
    repo.check(pr.commit({"b.py": "2"}, by="reviewer"))
    await team.merge(pr)
    await team.run_ci()

    landed = repo.log()[0]
    assert landed.subject == f"Add a (#{pr.number})"
    assert "maintainer" in str(landed.author)
    assert "🎉 Done" in landed.message
    assert "hint" not in landed.message
    assert "@reviewer" not in landed.message
    assert "Co-authored-by: Pair <pair@example.com>" in landed.message
    assert "Co-authored-by: reviewer" in landed.message


async def test_a_pr_that_holds_the_trunks_tip_needs_no_second_run(team, repo):
    pr = await team.queued_pr({"a.py": "1"}, onto="main")

    assert pr.state == "merged"
    assert repo.tree("main") == repo.tree(pr.head)


async def test_checks_from_before_a_retarget_do_not_stand_in_for_a_run(team, repo, clock):
    repo.commit("release", {"old.py": "1"})
    pr = team.green_pr({"a.py": "1"}, base="release", onto="main")
    clock.now += 5
    pr.edit(base="main")
    await team.merge(pr)

    assert pr.state == "open"
    assert len(team.candidates()) == 1


async def test_checks_that_may_be_another_prs_do_not_stand_in_for_a_run(team, repo):
    repo.commit("release", {"old.py": "1"})
    pr = team.green_pr({"a.py": "1"}, onto="main")
    repo.api("maintainer", "POST", "pulls", {"title": "Too", "head": pr.branch, "base": "release"})
    await team.merge(pr)

    assert pr.state == "open"
    assert len(team.candidates()) == 1


async def test_verify_pr_lands_on_the_prs_own_checks(team):
    team.configure(REQUIRE_TEST + "queue: {verify: pr}")
    pr = await team.queued_pr({"a.py": "1"})

    assert pr.state == "merged"


@pytest.mark.parametrize("webhook", ["delivered", "lost"])
async def test_an_outside_push_means_a_new_run(team, repo, github, webhook):
    await team.queued_pr({"a.py": "1"})
    if webhook == "lost":
        github.webhooks.drop("push")
    team.move_trunk()
    await team.run_ci()

    assert {"a.py", "trunk.txt"} <= repo.files().keys()
    assert team.trunk_was_tested()


async def test_an_outside_push_at_the_last_moment_is_not_overwritten(team, repo, github, bot):
    await team.queued_pr({"a.py": "1"})
    team.report()
    push = github.faults.hold("git push demo/app refs/heads/main")
    working = await bot.until(push)
    team.move_trunk()
    push.release()
    await working
    assert "a.py" not in repo.files()

    await team.run_ci()
    assert {"a.py", "trunk.txt"} <= repo.files().keys()
    assert team.trunk_was_tested()


async def test_a_run_still_lands_when_the_trunk_comes_back_to_the_same_tree(team, repo, bot):
    pr = await team.queued_pr({"a.py": "1"})
    team.move_trunk()
    repo.commit("main", {"trunk.txt": None}, by="admin")
    await bot.settle()
    await team.run_ci()

    assert pr.state == "merged"
    assert len(team.tested) == 1


async def test_a_rejected_push_is_no_success_and_a_second_attempt_lands(team, repo, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.fail("git push demo/app refs/heads/main", 403, times=99)
    await team.run_ci()
    await bot.wait(30, steps=3)
    assert "GitHub refused to move the trunk" in failure(pr)
    assert "Landed" not in progress(pr)

    github.faults.clear()
    await team.merge(pr)
    await team.run_ci()
    assert pr.state == "merged"


async def test_a_pr_that_github_always_rejects_leaves_and_the_others_land(team, repo, github, bot):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    a, b, c = (team.green_pr({f"{name}.py": name}) for name in "abc")
    github.faults.fail(f"PUT .*/pulls/{a.number}/merge", 405, times=99, message="Not this one")
    await team.merge(a, b, c)
    await team.run_ci()
    await bot.wait(30, steps=3)
    await team.run_ci()

    assert "Not this one" in failure(a)
    assert (b.state, c.state) == ("merged", "merged")
    assert team.trunk_was_tested()


async def test_a_pr_that_still_shows_as_open_lands_once(team, repo, github, bot):
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.lag("pull_open")
    await team.run_ci()
    landed = repo.tip("main")
    await bot.wait(600, steps=10)

    assert repo.tip("main") == landed
    assert len(pr.replies()) == 1


async def test_each_branch_has_a_queue_of_its_own(team, repo):
    repo.commit("release", {"release.txt": "1"})
    fix = team.green_pr({"fix.py": "1"}, base="release", onto="main")
    feature = team.green_pr({"feature.py": "1"})
    await team.merge(fix, feature)
    await team.run_ci()

    assert "fix.py" in repo.files("release").keys() - repo.files("main").keys()
    assert "feature.py" in repo.files("main").keys() - repo.files("release").keys()


async def test_a_pr_merged_by_hand_leaves_without_a_failure(team, bot):
    pr = await team.queued_pr({"a.py": "1"})
    pr.merge()
    await bot.settle()

    assert "merged by other means" in progress(pr)
    assert failures(pr) == []
    assert team.candidates() == []


async def test_an_outside_push_under_the_merge_api_is_reported_and_the_trunk_is_tested(
    team, repo, github, bot
):
    team.configure(REQUIRE_TEST + "merge: {land: api}")
    pr = await team.queued_pr({"a.py": "1"})
    team.report()
    merge = github.faults.hold("PUT .*/merge")
    working = await bot.until(merge)
    team.move_trunk()
    merge.release()
    await working

    assert pr.replies("is not the tree that passed CI")
    assert [repo.tree(commit) for commit in team.candidates()] == [repo.tree("main")]
    await team.run_ci(passes=lambda files: False)
    assert pr.replies("`test` failed on `main`")


async def test_a_passing_refusal_by_the_merge_api_is_retried(team, github):
    team.configure(REQUIRE_TEST + "merge: {land: api}")
    pr = await team.queued_pr({"a.py": "1"})
    github.faults.lag("base_modified")
    await team.run_ci()

    assert pr.state == "merged"
    assert failures(pr) == []


@pytest.mark.parametrize("land", ["push", "api"])
@pytest.mark.parametrize("status", [502, 503])
async def test_a_landing_that_took_effect_despite_an_error_is_not_repeated(
    team, repo, github, land, status
):
    team.configure(REQUIRE_TEST + f"merge: {{method: squash, land: {land}}}")
    pr = await team.queued_pr({"a.py": "1"})
    before = len(repo.log())
    github.faults.fail("PUT .*/merge|git push demo/app refs/heads/main", status, when="after")
    await team.run_ci()

    assert len(repo.log()) == before + 1
    assert "Landed" in progress(pr)
    assert len(pr.replies()) == 1


async def test_dependent_prs_are_retargeted_before_a_branch_is_deleted(team, repo):
    team.configure(REQUIRE_TEST + "merge: {method: squash, land: push}")
    repo.api("admin", "PATCH", "", {"delete_branch_on_merge": True})
    a = await team.queued_pr({"a.py": "1"})
    b = repo.open_pr({"b.py": "1"}, base=a.branch)
    await team.run_ci()

    assert repo.tip(a.branch) is None
    assert (b.state, b.pull.base) == ("open", "main")


async def test_a_protected_or_forked_branch_is_not_deleted(team, repo):
    team.configure(REQUIRE_TEST + "merge: {method: squash, land: push}")
    repo.api("admin", "PATCH", "", {"delete_branch_on_merge": True})
    guarded = team.green_pr({"a.py": "1"}, branch="develop")
    repo.ruleset(required_checks("test"), branch="refs/heads/develop", bypass="always")
    forked = team.green_pr({"b.py": "1"}, by="outsider")
    forked.review()
    await team.merge(guarded, forked)
    await team.run_ci()

    assert {"a.py", "b.py"} <= repo.files().keys()
    assert repo.tip("develop") == guarded.head
    assert forked.source.tip(forked.branch) == forked.head
