"""A backport is one PR that holds what landed, and whose copied words do nothing."""

import random
import re
import shlex

import pytest

from bot.gate.rebase_revert import Landed, tracker_of
from bot.messages import git_commands
from bot.messages.copies import harmless, picked_commit
from bot.sandbox.issues import CLOSING
from tests.stories.test_revert import land, merged_pr, own_prs

PICK = "@trunkline cherry-pick --onto release/2.1 -c regression --fixes 77"


@pytest.fixture
def release(team, repo):
    return repo.commit("release/2.1", {"version": "2.1"})


async def test_a_backport_asked_for_early_follows_the_landing(team, repo, bot, release):
    tracker, other = (
        repo.api("admin", "POST", "issues", {"title": title, "labels": ["release tracker"]})
        for title in ("[v2.1.0] Release Tracker", "[v2.10.0] Release Tracker")
    )
    body = "Mends it for @reviewer\n\nPull Request resolved: https://example.com/demo/app/pull/9"
    pr, dropped = repo.open_pr({"a.py": "1"}, title="Add a", body=body), repo.open_pr({"b": "1"})
    await team.say(pr, PICK)
    await team.say(dropped, PICK)
    assert pr.replies("has not landed yet")
    dropped.edit(state="closed")
    await land(team, pr)

    assert dropped.replies("Cherry-pick failed")
    (backport,) = own_prs(repo, "backport")
    assert (backport.pull.title, backport.pull.base) == ("Add a", "release/2.1")
    assert re.findall(r"#\d+", backport.pull.body) == [f"#{pr.number}", "#77"]
    assert "Mends it" in backport.pull.body
    assert "@reviewer" not in backport.pull.body
    assert "maintainer" in str(repo.log(backport.head)[0].author)
    assert pr.replies(f"#{backport.number} is the backport")
    (note,) = repo.api("admin", "GET", f"issues/{tracker['number']}/comments")
    assert f"#{backport.number} is a backport of #{pr.number}" in note["body"]
    assert repo.api("admin", "GET", f"issues/{other['number']}/comments") == []

    await team.say(pr, PICK)
    assert pr.replies(f"#{backport.number} is already open")
    await land(team, backport)
    assert "a.py" in repo.files("release/2.1")
    await team.say(pr, PICK)
    assert pr.replies("already holds this change")


@pytest.mark.long
async def test_what_is_not_backported(team, repo, release):
    pr = merged_pr(repo, {"version": "3"}, "merge")
    for command, by, cause in [
        (PICK, "outsider", "does not have write access"),
        (PICK.replace("2.1", "9"), "maintainer", "no branch `release/9`"),
        (PICK, "maintainer", "conflicts with `release/2.1` in `version`"),
    ]:
        await team.say(pr, command, by=by)
        assert cause in pr.replies("Cherry-pick failed")[-1]
    assert f"git cherry-pick -x -m 1 {repo.tip('main')}" in pr.replies()[-1]
    assert repo.branches("trunkline/") == {}


@pytest.mark.long
async def test_writes_that_seem_to_fail_open_one_backport(team, repo, bot, github, release):
    pr = merged_pr(repo, {"a.py": "1"})
    writes = "git push .*backport", "POST .*/pulls$", "POST .*/comments$"
    faults = [github.faults.fail(write, 502, when="after") for write in writes]
    await team.say(pr, PICK)
    await bot.wait(120, steps=6)

    assert all(fault.hits for fault in faults)
    assert len(own_prs(repo, "backport")) == len(repo.branches("trunkline/")) == 1
    assert len(pr.replies()) == len(pr.replies("Cherry-picked")) == 1


@pytest.mark.long
async def test_a_backport_that_github_refuses_leaves_no_branch(team, repo, bot, github, release):
    pr = merged_pr(repo, {"a.py": "1"})
    github.faults.fail("POST .*/pulls$", 422, times=9, message="Not today")
    await team.say(pr, PICK)
    await bot.wait(120, steps=6)

    (reply,) = pr.replies()
    assert "Cherry-pick failed" in reply
    assert "Not today" in reply
    assert repo.branches("trunkline/") == {}


def test_copied_text_reads_the_same_and_closes_nothing():
    rng = random.Random(8)
    words = ["Fixes", "closed", "RESOLVE", "fix", ":", " ", " ", "\n", "#1", "o/r#2", "@a", "pre"]
    closing = 0
    for _ in range(3000):
        text = "".join(rng.choices(words, k=8))
        closing += bool(CLOSING.search(text))
        assert not CLOSING.search(harmless(text)), text
        assert harmless(text).replace("\N{ZERO WIDTH SPACE}", "") == text
    assert closing > 50
    assert harmless("Fix the prefix #1") == "Fix the prefix #1"


def test_the_origin_joins_the_trailers():
    note = "(cherry picked from commit abc)"
    assert picked_commit("docs: mend\n", "abc") == f"docs: mend\n\n{note}"
    assert picked_commit("A\n\nSigned-off-by: B\n", "abc") == f"A\n\nSigned-off-by: B\n{note}"


def test_a_branch_name_stays_one_word_in_the_commands_to_paste():
    name = "a;$(b)'```c"
    fence, *lines, end = git_commands.pick(Landed(1, "main", "0", "1", "commit"), name).split("\n")
    assert (fence, end) == ("````sh", "````")
    assert shlex.split(lines[1]) == ["git", "fetch", "origin", f"refs/heads/{name}"]
    assert shlex.split(lines[-1]) == ["git", "push", "origin", f"pick-1-onto-{name}"]


@pytest.mark.parametrize(
    ("title", "fits"), [("[v.2.1.0]", True), ("2.1", True), ("2.10", False), ("1.2.1", False)]
)
def test_a_tracker_names_the_very_release(title, fits):
    assert tracker_of("release/2.1", {5: title}) == (5 if fits else None)
