"""Only what was commanded lands."""

import pytest

from tests.harness import PUSHED, REQUIRE_TEST, failure, failures, progress

LOST_OR_NOT = pytest.mark.parametrize("lost", [False, True], ids=["webhook", "no webhook"])


@LOST_OR_NOT
@pytest.mark.parametrize("stage", ["checking", "testing", "landing"])
async def test_a_force_push_stops_the_merge_and_the_others_go_on(team, repo, github, stage, lost):
    pr = team.green_pr({"a.py": "reviewed"})
    mate = team.green_pr({"b.py": "1"})
    if stage == "checking":
        repo.check(pr.head, None)
    await team.merge(pr, mate)
    if stage == "landing":
        team.report()
    if lost:
        github.webhooks.drop("push", "pull_request")
    pinned = pr.head
    repo.check(pr.commit({"a.py": "unreviewed"}, onto=repo.log()[-1].sha))
    repo.check(pinned)
    await team.run_ci()

    assert "a.py" not in repo.files()
    assert PUSHED in failure(pr)
    assert pinned[:7] in failure(pr)
    assert pr.head[:7] in failure(pr)
    assert mate.state == "merged"
    assert team.trunk_was_tested()


@pytest.mark.parametrize("land", ["push", "api"])
async def test_a_push_after_the_last_look_never_lands(team, repo, github, bot, land):
    team.configure(REQUIRE_TEST + f"merge: {{land: {land}}}")
    pr = await team.queued_pr({"a.py": "reviewed"})
    team.report()
    landing = github.faults.hold("git push demo/app refs/heads/main|PUT .*/merge")
    working = await bot.until(landing)
    pr.commit({"a.py": "unreviewed"})
    landing.release()
    await working
    await bot.wait(5)

    assert pr.state == "open"
    if land == "push":
        assert repo.files()["a.py"] == "reviewed"
        assert pr.replies(f"`{pr.head[:7]}` did not")
    else:
        assert "a.py" not in repo.files()
        assert PUSHED in failure(pr)


async def test_a_push_that_is_undone_still_stops_the_merge(team, repo, github, clock):
    pr = await team.queued_pr({"a.py": "1"})
    pinned = pr.head
    github.webhooks.drop("push", "pull_request")
    clock.now += 5
    pr.commit({"a.py": "2"})
    repo.push(pr.branch, pinned)
    await team.run_ci()

    assert PUSHED in failure(pr)


@LOST_OR_NOT
async def test_a_retarget_stops_the_merge_and_a_rerun_follows_it(team, repo, github, bot, lost):
    repo.commit("release", {"release.txt": "1"})
    pr = await team.queued_pr({"a.py": "1"})
    if lost:
        github.webhooks.drop("pull_request")
    pr.edit(base="release")
    team.report()
    await bot.settle()
    assert "base branch changed from `main` to `release`" in failure(pr)
    assert "a.py" not in repo.files("main") | repo.files("release")

    pr.comment("@trunkline merge")  # within the second of the retarget
    await bot.settle()
    await team.run_ci()
    assert "a.py" in repo.files("release")


@LOST_OR_NOT
async def test_cancel_wins(team, repo, github, lost):
    pr = await team.queued_pr({"a.py": "1"})
    if lost:
        github.webhooks.drop("issue_comment")
    pr.comment("@trunkline cancel", by="reviewer")
    await team.run_ci()

    assert "a.py" not in repo.files()
    assert "**Cancelled** by `reviewer`" in progress(pr)
    assert failures(pr) == []
    assert team.candidates() == []


async def test_a_cancel_beyond_the_first_page_of_comments_wins(team, repo, github):
    pr = await team.queued_pr({"a.py": "1"})
    github.webhooks.drop("issue_comment")
    pr.comment("@trunkline cancel")
    for count in range(120):
        pr.comment(f"Remark {count}")
    await team.run_ci()

    assert "a.py" not in repo.files()


async def test_merge_then_cancel_delivered_in_reverse_merges_nothing(team, repo, github, clock):
    pr = team.green_pr({"a.py": "1"}, onto="main")
    github.webhooks.hold()
    clock.now += 6
    pr.comment("@trunkline merge")
    pr.comment("@trunkline cancel")
    github.webhooks.resume(reverse=True)
    await team.run_ci()

    assert pr.state == "open"


@pytest.mark.parametrize("order", ["push, merge", "merge, push"])
async def test_a_command_binds_to_the_head_of_its_time(team, repo, github, clock, order):
    pr = team.green_pr({"a.py": "old"})
    old = pr.head
    github.webhooks.hold()
    for step in order.split(", "):
        clock.now += 10
        if step == "push":
            repo.check(pr.commit({"a.py": "new"}))
        else:
            pr.comment("@trunkline merge")
    github.webhooks.resume(reverse=True)
    await team.run_ci()

    if order == "push, merge":
        assert pr.head[:7] in progress(pr)
        assert repo.files()["a.py"] == "new"
    else:
        assert PUSHED in failure(pr)
        assert f"was for `{old[:7]}`" in failure(pr)
        assert "a.py" not in repo.files()


async def test_a_check_on_a_new_head_gives_away_a_push_whose_webhook_was_lost(
    team, repo, github, bot
):
    pr = await team.queued_pr({"a.py": "1"})
    github.webhooks.drop("push", "pull_request")
    repo.check(pr.commit({"a.py": "2"}))
    await bot.settle()

    assert PUSHED in failure(pr)


@pytest.mark.parametrize(
    ("pusher", "seconds", "accepted"),
    [
        ("maintainer", 0, False),
        ("maintainer", 1, True),
        ("reviewer", 4, False),
        ("reviewer", 5, True),
    ],
)
async def test_a_head_must_have_been_there_to_be_read(team, bot, clock, pusher, seconds, accepted):
    pr = team.green_pr({"a.py": "1"}, by=pusher)
    clock.now += seconds
    pr.comment("@trunkline merge")
    await bot.settle()

    assert bool(pr.replies("Merge started")) == accepted
    assert accepted or f"`@trunkline merge --sha {pr.head}`" in failure(pr)


@pytest.mark.parametrize("author", ["outsider", "dependabot[bot]"])
async def test_others_code_reaches_a_candidate_only_by_a_command_on_that_commit(
    team, github, author
):
    github.add_app("dependabot", contents="write", pull_requests="write")
    pr = team.green_pr({"a.py": "1"}, by=author)
    await team.merge(pr, options="-g")
    line = f"@trunkline merge -g --sha {pr.head}"
    assert f"`{line}`" in failure(pr)
    assert team.candidates() == []

    await team.say(pr, line)
    await team.run_ci()
    assert pr.state == "merged"


async def test_an_approval_counts_for_the_commit_that_it_was_given_to(team, repo, bot, clock):
    pr = team.green_pr({"a.py": "harmless"}, by="outsider")
    pr.review()
    await bot.wait(10)
    repo.check(pr.commit({"a.py": "harmful"}, onto=repo.log()[-1].sha))
    pr.pull.reviews[0].commit = pr.head  # as GitHub does after some force pushes
    await team.merge(pr)
    assert "--sha" in failure(pr)

    await team.say(pr, "Read it again.")
    pr.review(body="Fine.\r\n\r\n @trunkline merge")
    await team.run_ci()
    assert pr.state == "merged"
    assert len(pr.replies("Merge started")) == 1


async def test_naming_another_commit_is_refused(team):
    pr = team.green_pr({"a.py": "1"})
    await team.merge(pr, options="--sha abcdef0")

    assert f"You named `abcdef0`, but the head is `{pr.head[:7]}`" in failure(pr)


async def test_an_edited_comment_is_no_command(team, repo, github, bot):
    pr = team.green_pr({"a.py": "1"}, onto="main")
    github.webhooks.drop("issue_comment.created")
    comment = await team.say(pr, "Looks fine.", by="admin")
    repo.api("reviewer", "PATCH", f"issues/comments/{comment['id']}", {"body": "@trunkline merge"})
    await bot.restart()

    assert pr.replies() == []
    assert pr.state == "open"


async def test_an_author_may_merge_an_approved_head_where_the_config_says_so(team, repo):
    pr = team.green_pr({"a.py": "1"}, by="outsider")
    await team.say(pr, "@trunkline merge", by="outsider")
    assert "does not have write access" in failures(pr)[-1]

    team.configure(REQUIRE_TEST + "permissions: {authors_may_merge: true}")
    await team.say(pr, f"@trunkline merge --sha {pr.head}", by="outsider")
    assert "Ask for an approval" in failures(pr)[-1]

    pr.review()
    await team.say(pr, "@trunkline merge", by="outsider")
    await team.run_ci()
    assert pr.state == "merged"
