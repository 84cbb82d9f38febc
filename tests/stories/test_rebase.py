"""The bot rewrites a PR's branch only as commanded, and never over somebody's push."""

import pytest

from tests.harness import PUSHED, failure, progress, reviews


def refusal(pr):
    return pr.replies("Rebase failed")[-1]


def force_pushes(repo):
    return repo.api("admin", "GET", "activity?activity_type=force_push")


@pytest.mark.long
async def test_the_commands_to_paste_warn_of_a_change_made_inside_a_merge(team, repo):
    side = repo.open_pr({"b.py": "1"})
    pr = repo.open_pr({"trunk.txt": "x"})
    objects, merge = repo.repo.git, ("commit-tree", "-m", "Merge", "-p", pr.head, "-p", side.head)
    who = "-c", "user.name=A", "-c", "user.email=a@example.com"
    repo.push(pr.branch, objects.git(*who, *merge, repo.tree(pr.head)).stdout.decode().strip())
    team.move_trunk()
    await team.say(pr, "@trunkline rebase")

    assert "drops what the PR's merge commits changed" in refusal(pr)


async def test_a_rebased_pr_keeps_its_commits_and_can_be_merged(team, repo):
    pr = team.green_pr({"a.py": "1"}, message="First")
    old = pr.commit({"b.py": "2"}, by="reviewer")
    await team.say(pr, "@trunkline rebase")

    second, first, trunk = repo.log(pr.branch)[:3]
    assert (trunk.sha, first.subject) == (repo.tip("main"), "First")
    assert "reviewer" in str(second.author)
    assert old[:7] in pr.replies("Rebased")[0]

    await team.say(pr, "@trunkline rebase")
    assert pr.replies("already up to date")
    assert pr.head == second.sha

    repo.check(pr.head)
    await team.merge(pr)
    assert pr.state == "merged"


@pytest.mark.long
async def test_what_is_not_rebased(team, repo):
    repo.commit("guarded", {"g.py": "1"})
    repo.ruleset({"type": "non_fast_forward"}, branch="refs/heads/guarded", bypass="always")
    guarded = repo.pr(
        repo.api("admin", "POST", "pulls", {"title": "G", "head": "guarded", "base": "main"})[
            "number"
        ]
    )
    shared = repo.open_pr({"s.py": "1"}, branch="integration")
    repo.open_pr({"t.py": "1"}, base="integration").merge("merge")
    clashing, stacked = (
        repo.open_pr({"trunk.txt": "x"}),
        repo.open_pr({"c": "1"}, branch="gh/a/1/head"),
    )
    plain, queued = repo.open_pr({"p.py": "1"}), repo.open_pr({"q.py": "1"})
    team.move_trunk()
    await team.merge(queued)

    for pr, command, by, cause in [
        (guarded, "", "admin", "protected or long-lived"),
        (shared, "", "admin", "protected or long-lived"),
        (clashing, "", "maintainer", "conflicts in `trunk.txt`"),
        (stacked, "", "maintainer", "ghstack submit"),
        (plain, "", "outsider", "does not have write access"),
        (plain, "-b nowhere", "maintainer", "no branch `nowhere`"),
        (queued, "", "maintainer", "`@trunkline cancel` first"),
    ]:
        await team.say(pr, f"@trunkline rebase {command}", by=by)
        assert cause in refusal(pr)
    assert "git push --force-with-lease" in refusal(clashing)
    assert force_pushes(repo) == []


@pytest.mark.long
async def test_a_fork_is_rebased_on_a_named_commit_if_it_allows_that(team, repo):
    pr = team.green_pr({"a.py": "1"}, by="outsider")
    await team.say(pr, "@trunkline rebase")
    line = f"@trunkline rebase --sha {pr.head}"
    assert line in refusal(pr)

    pr.edit(maintainer_can_modify=False)
    await team.say(pr, line)
    assert "Allow edits by maintainers" in refusal(pr)

    pr.edit(maintainer_can_modify=True)
    await team.say(pr, line)
    assert repo.log(pr.head)[1].sha == repo.tip("main")


@pytest.mark.parametrize("command", ["rebase", pytest.param("merge -r", marks=pytest.mark.long)])
async def test_a_push_at_the_last_moment_is_not_overwritten(team, bot, github, clock, command):
    pr = team.green_pr({"a.py": "1"})
    held = github.faults.hold(f"git push .*{pr.branch}")
    clock.now += 6
    pr.comment(f"@trunkline {command}")
    working = await bot.until(held)
    theirs = pr.commit({"b.py": "2"}, by="reviewer")
    held.release()
    await working

    assert pr.head == theirs
    (reply,) = pr.replies()
    assert ("left them alone" if command == "rebase" else PUSHED) in reply


@pytest.mark.parametrize(
    ("command", "when"),
    [
        pytest.param("rebase", "before", marks=pytest.mark.long),
        pytest.param("rebase", "after", marks=pytest.mark.long),
        ("merge -r", "after"),
    ],
)
async def test_a_crash_at_the_push_means_one_rebase(team, repo, bot, github, clock, command, when):
    pr = team.green_pr({"a.py": "1"})
    held = github.faults.hold(f"git push .*{pr.branch}", when=when)
    clock.now += 6
    pr.comment(f"@trunkline {command}")
    (await bot.until(held)).cancel()
    await bot.kill()
    held.release(502)
    clock.now += 30
    await bot.restart()

    assert len(force_pushes(repo)) == 1
    (reply,) = pr.replies()
    assert pr.head[:7] in reply
    assert "failed" not in reply


@pytest.mark.long
async def test_a_crash_does_not_overwrite_a_push_that_undid_the_rebase(team, repo, bot, github):
    pr = team.green_pr({"a.py": "1"})
    old, held = pr.head, github.faults.hold(f"git push .*{pr.branch}", when="after")
    team.clock.now += 6
    pr.comment("@trunkline rebase")
    (await bot.until(held)).cancel()
    await bot.kill()
    held.release(502)
    team.clock.now += 30
    repo.push(pr.branch, old)
    await bot.restart()

    assert pr.head == old
    assert "left them alone" in refusal(pr)


@pytest.mark.parametrize("named", [False, pytest.param(True, marks=pytest.mark.long)])
async def test_merge_r_does_not_take_in_a_later_push_to_the_pr_below(team, repo, bot, named):
    low = team.green_pr({"a.py": "1"})
    high = team.green_pr({"b.py": "1"}, base=low.branch)
    team.clock.now += 6
    high.comment("@trunkline merge -r" + f" --sha {high.head}" * named)
    team.clock.now += 1
    repo.check(low.commit({"late.py": "1"}))
    await bot.settle()

    assert not high.replies("Merge started")
    assert f"On #{low.number}, lower in the stack: {PUSHED}" in failure(high)


@pytest.mark.long
@pytest.mark.parametrize("by", ["maintainer", "reviewer"])
async def test_ones_own_rebase_can_be_merged_at_once(team, bot, by):
    pr = team.green_pr({"a.py": "1"})
    await team.say(pr, "@trunkline rebase")
    pr.comment("@trunkline merge", by=by)
    await bot.settle()

    assert pr.replies("Merge started" if by == "maintainer" else "just before the command")


async def test_merge_r_lands_its_own_head_and_nothing_unreviewed(team, repo, bot):
    repo.commit("other", {"unreviewed.py": "1"})
    pr = team.green_pr({"a.py": "1"})
    old = pr.head
    await team.merge(pr, options="-r other")
    assert "`other` has commits that `main` lacks" in failure(pr)
    assert pr.head == old

    await team.merge(pr, options="-r")
    assert pr.head != old
    assert pr.head[:7] in progress(pr)
    repo.check(pr.head)
    await bot.settle()
    assert pr.state == "merged"


@pytest.mark.long
async def test_merge_r_does_not_void_a_needed_approval(team, repo):
    repo.ruleset(reviews(dismiss_stale_reviews_on_push=True))
    pr = team.green_pr({"a.py": "1"})
    pr.review()
    await team.merge(pr, options="-r")

    assert "would void the approval" in failure(pr)
    assert force_pushes(repo) == []
