"""A landing is undone exactly, once, and within the rights of whoever asked."""

import pytest

from bot.facts import Rules
from bot.gate.rebase_revert import could_push, resolves
from tests.harness import REQUIRE_TEST, reviews

REVERT = '@trunkline revert -m "Breaks @reviewer, fixes #1" -c landrace'
READY = """mutation($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId }
}"""


def own_prs(repo, kind):
    pulls = (pull for pull in repo.repo.pulls if pull.branch.startswith(f"trunkline/{kind}/"))
    return [repo.pr(pull.number) for pull in pulls]


def merged_pr(repo, files, method="squash", **fields):
    pr = repo.open_pr(files, **fields)
    pr.merge(method)
    return pr


def reverts(repo):
    return [commit for commit in repo.log() if commit.subject.startswith("Revert")]


async def land(team, pr):
    team.repo.check(pr.head)
    await team.merge(pr)
    await team.run_ci()


@pytest.mark.parametrize(
    ("method", "route"),
    [
        ("merge", "push"),
        ("squash", "push"),
        pytest.param("squash", "api", marks=pytest.mark.long),
        pytest.param("rebase", "api", marks=pytest.mark.long),
    ],
)
async def test_land_backport_revert_and_reland(team, repo, method, route):
    issue = repo.api("maintainer", "POST", "issues", {"title": "A bug"})["number"]
    team.configure(REQUIRE_TEST + f"merge: {{method: {method}, land: {route}}}")
    repo.commit("release/1.0", {"version": "1.0"})
    pr = repo.open_pr({"a.py": "1"}, title="Add a", body=f"Fixes #{issue}, thanks @reviewer")
    pr.commit({"b.py": "2"})
    await land(team, pr)
    repo.api("maintainer", "PATCH", f"issues/{issue}", {"state": "open"})
    team.move_trunk()

    await team.say(pr, "@trunkline cherry-pick --onto release/1.0 -c critical")
    (backport,) = own_prs(repo, "backport")
    assert repo.files(backport.head) == repo.files("release/1.0") | {"a.py": "1", "b.py": "2"}
    assert f"(cherry picked from commit {repo.log()[1].sha})" in repo.log(backport.head)[0].message

    await team.say(pr, REVERT, by="admin")
    assert repo.files().keys() & {"a.py", "b.py", "trunk.txt"} == {"trunk.txt"}
    assert f"/pull/{pr.number} on behalf of" in repo.log()[0].message
    assert "@reviewer" not in repo.log()[0].message
    (told,) = pr.replies("### Reverted")
    assert "@maintainer" in told
    await team.say(pr, REVERT, by="admin")
    assert pr.replies("already reverted")

    again = pr
    if route == "push" and method == "squash":
        assert (pr.state, own_prs(repo, "reland")) == ("open", [])
    else:
        (again,) = own_prs(repo, "reland")
        assert again.pull.draft
        assert f"#{again.number}" in told
        assert f"#{pr.number}" in again.pull.body
        repo.graphql("maintainer", READY, id=again.pull.node_id)
    again.commit({"fix.py": "3"}, by="maintainer")
    await land(team, again)
    assert repo.files().keys() >= {"a.py", "b.py", "fix.py"}
    if again is not pr:
        assert repo.api("admin", "GET", f"issues/{issue}")["state"] == "open"

    await team.say(pr, REVERT, by="admin")
    assert not repo.files().keys() & {"a.py", "b.py", "fix.py"}
    assert "@maintainer" in again.replies("### Reverted")[-1]
    assert len(reverts(repo)) == 2


async def test_landings_by_others_are_found_exactly(team, repo):
    prs = {}
    for method in "merge", "squash", "rebase", "fast-forward":
        pr = prs[method] = repo.open_pr({f"{method}-1": "1"})
        pr.commit({f"{method}-2": "2"})
        repo.push("main", pr.head) if method == "fast-forward" else pr.merge(method)
    pr = prs["trailer"] = repo.open_pr({"trailer-1": "1"})
    url = repo.api("admin", "GET", f"pulls/{pr.number}")["html_url"]
    repo.commit("main", {"trailer-1": "1"}, message=f"Ours\n\nPull Request resolved: {url}")
    repo.commit("main", {"other": "1"}, message=f"Not ours\n\nPull Request resolved: {url}4")
    pr.edit(state="closed")

    for name, pr in reversed(prs.items()):
        expected = {path for path in repo.files() if not path.startswith(name)}
        await team.say(pr, REVERT, by="admin")
        assert set(repo.files()) == expected, name


@pytest.mark.long
async def test_commits_that_the_pr_below_brought_in_stay(team, repo):
    lower = repo.open_pr({"a.py": "1"}, message="Lower")
    upper = repo.open_pr({"b.py": "1"}, onto=lower.head, message="Upper")
    team.move_trunk()
    lower.merge("rebase")
    upper.merge("rebase")
    await team.say(upper, REVERT, by="admin")

    assert repo.files().keys() & {"a.py", "b.py"} == {"a.py"}


async def test_a_writers_revert_waits_for_its_review_and_is_tested(team, repo, bot):
    pr = merged_pr(repo, {"a.py": "1"})
    repo.ruleset(reviews(), bypass="always")
    await team.say(pr, REVERT, by="outsider")
    assert pr.replies("does not have write access")
    await team.say(pr, REVERT)
    await team.say(pr, REVERT, by="admin")  # the rules may bind an admin too
    (revert,) = own_prs(repo, "revert")
    assert pr.replies(f"#{revert.number} is already open")

    repo.check(revert.head)
    await team.run_ci()
    assert "a.py" in repo.files()
    revert.review()
    await bot.settle()
    await team.run_ci()

    assert "a.py" not in repo.files()
    assert len(pr.replies("### Reverted")) == len(own_prs(repo, "reland")) == 1


@pytest.mark.long
async def test_a_revert_pr_can_fail_be_dropped_and_be_overtaken(team, repo, bot):
    pr = merged_pr(repo, {"a.py": "1"})
    await team.say(pr, REVERT)
    repo.check(own_prs(repo, "revert")[0].head, "failure")
    await bot.settle()
    assert pr.replies("Revert stopped")
    own_prs(repo, "revert")[0].edit(state="closed", by="maintainer")
    await bot.settle()
    assert pr.replies("Revert dropped")

    await team.say(pr, REVERT)
    team.bot.github.webhooks.drop("pull_request")
    own_prs(repo, "revert")[1].edit(state="closed", by="maintainer")
    await team.say(pr, REVERT)
    assert not pr.replies("is already open")
    await team.say(pr, REVERT, by="admin")
    assert [revert.state for revert in own_prs(repo, "revert")] == ["closed"] * 3
    assert len(reverts(repo)) == len(pr.replies("### Reverted")) == 1


@pytest.mark.long
async def test_a_revert_pr_that_is_merged_into_another_branch_reverts_nothing(team, repo, bot):
    pr = merged_pr(repo, {"a.py": "1"})
    repo.commit("other", {"b.py": "1"})
    await team.say(pr, REVERT)
    (revert,) = own_prs(repo, "revert")
    revert.edit(base="other", by="maintainer")
    revert.merge()
    await bot.settle()

    assert pr.replies("Revert dropped")
    assert not pr.replies("### Reverted")


async def test_a_writers_revert_needs_one_run_and_its_reland_no_pause(team, repo, bot):
    pr = merged_pr(repo, {"a.py": "1"})
    await team.say(pr, REVERT)
    assert "a.py" in repo.files()
    team.report()
    await bot.settle()
    assert "a.py" not in repo.files()
    assert team.trunk_was_tested()

    (reland,) = own_prs(repo, "reland")
    repo.graphql("maintainer", READY, id=reland.pull.node_id)
    reland.comment("@trunkline merge", by="reviewer")
    await bot.settle()
    assert reland.replies("Merge started")


async def test_an_admin_is_not_lent_the_apps_bypass(team, repo):
    pr = merged_pr(repo, {"a.py": "1"})
    repo.ruleset(reviews(0), bypass="always")
    await team.say(pr, REVERT, by="admin")

    assert "a.py" in repo.files()
    assert pr.replies("rules do not let me push")


@pytest.mark.long
@pytest.mark.parametrize("binds_admins", [False, True])
async def test_classic_protection_says_whether_an_admin_may_push(team, repo, binds_admins):
    pr = merged_pr(repo, {"a.py": "1"})
    required = {
        "required_approving_review_count": 1,
        "bypass_pull_request_allowances": {"apps": ["trunkline"]},
    }
    repo.protect("main", required_pull_request_reviews=required, enforce_admins=binds_admins)
    await team.say(pr, REVERT, by="admin")

    assert ("a.py" in repo.files()) == bool(own_prs(repo, "revert")) == binds_admins


@pytest.mark.long
async def test_the_prs_above_it_in_a_stack_go_too(team, repo):
    bottom = team.green_pr({"a.py": "1"})
    middle = team.green_pr({"b.py": "1"}, base=bottom.branch)
    top = team.green_pr({"b.py": "2"}, base=middle.branch)
    await land(team, top)
    await team.bot.wait(120, steps=2)
    await team.say(middle, REVERT, by="admin")

    assert repo.files().keys() & {"a.py", "b.py"} == {"a.py"}
    assert [commit.subject[-5:] for commit in reverts(repo)] == ['(#2)"', '(#3)"']
    assert f"#{middle.number} below it" in top.replies("### Reverted")[0]
    lower, upper = own_prs(repo, "reland")
    assert (upper.pull.base, repo.files(upper.head)["b.py"]) == (lower.branch, "2")


@pytest.mark.long
async def test_a_ghstack_that_another_tool_landed_is_reverted_from_the_top(team, repo):
    stack = "Stack from ghstack (oldest at bottom):\n* #3\n* #2\n* #1"
    prs = [repo.open_pr({f"{n}.py": "1"}, branch=f"gh/a/{n}/head", body=stack) for n in (1, 2)]
    prs.append(repo.open_pr({"3.py": "1"}))  # listed by the others, yet no part of the stack
    for pr in prs:
        url = repo.api("admin", "GET", f"pulls/{pr.number}")["html_url"]
        repo.commit("main", {f"{pr.number}.py": "1"}, message=f"Land\n\nPull-Request: {url}")
        pr.edit(state="closed")
    await team.say(prs[0], REVERT, by="admin")

    assert [path for path in repo.files() if path.endswith(".py")] == ["3.py"]
    assert [pr.state for pr in prs] == ["open", "open", "closed"]


@pytest.mark.long
@pytest.mark.parametrize("method", ["squash", "rebase"])
async def test_a_push_that_slipped_in_under_a_landing_stays(team, repo, bot, github, method):
    team.configure(REQUIRE_TEST + f"merge: {{method: {method}, land: api}}")
    pr = repo.open_pr({"a.py": "1"})
    repo.check(pr.commit({"b.py": "2"}))
    held = github.faults.hold("PUT .*/merge")
    team.clock.now += 6
    pr.comment("@trunkline merge")
    working = await bot.until(held)
    theirs = team.move_trunk()
    held.release()
    await working
    await team.say(pr, REVERT, by="admin")

    assert len(reverts(repo)) == 1
    assert repo.tree("main") == repo.tree(theirs)


@pytest.mark.long
async def test_what_is_not_reverted(team, repo):
    edited, undone = merged_pr(repo, {"a.py": "1"}), merged_pr(repo, {"b.py": "1"})
    landing, waiting = repo.log()[1].sha, repo.open_pr({"c.py": "1"})
    tip = repo.commit("main", {"a.py": "2", "b.py": None})
    for pr, cause in [
        (edited, "in `a.py`. To finish by hand"),
        (undone, "by other means"),
        (waiting, "has not landed"),
    ]:
        await team.say(pr, REVERT, by="admin")
        assert cause in pr.replies("Revert failed")[0]
    assert f"git revert {landing}" in edited.replies()[0]
    assert repo.tip("main") == tip


@pytest.mark.parametrize(
    ("by", "write"),
    [
        ("admin", "git push .*main"),
        pytest.param("admin", "POST .*/pulls$", marks=pytest.mark.long),
        pytest.param("maintainer", "POST .*/pulls$", marks=pytest.mark.long),
    ],
)
async def test_a_crash_after_a_write_doubles_nothing(team, repo, bot, github, clock, by, write):
    pr = merged_pr(repo, {"a.py": "1"})
    held = github.faults.hold(write, when="after")
    pr.comment(REVERT, by=by)
    (await bot.until(held)).cancel()
    await bot.kill()
    held.release(502)
    team.move_trunk()
    clock.now += 30
    await bot.restart()

    assert len(reverts(repo)) == len(own_prs(repo, "reland")) == (by == "admin")
    assert len(own_prs(repo, "revert")) == (by != "admin")
    (reply,) = pr.replies()
    assert "failed" not in reply


@pytest.mark.long
async def test_a_revert_that_loses_a_race_is_rebuilt(team, repo, bot, github):
    pr = merged_pr(repo, {"a.py": "1"})
    held = github.faults.hold("git push .*main")
    pr.comment(REVERT, by="admin")
    working = await bot.until(held)
    theirs = team.move_trunk()
    held.release()
    await working

    assert [commit.parents for commit in reverts(repo)] == [repo.log()[0].parents]
    assert repo.log()[1].sha == theirs


@pytest.mark.parametrize(
    ("access", "rules", "barred", "allowed"),
    [
        ("admin", Rules(), "writers", True),
        ("write", Rules(), "nobody", True),
        ("write", Rules(), "writers", False),
        ("admin", Rules(), "everyone", False),
        ("admin", Rules(locked=True), "nobody", False),
        ("admin", Rules(unreadable=True), "nobody", False),
        ("admin", Rules(app_may_push=False), "writers", False),
    ],
)
def test_who_could_push(access, rules, barred, allowed):
    assert could_push(access, rules, barred) == allowed


def test_only_an_exact_last_trailer_names_a_pr():
    url = "https://example.com/o/r/pull/123"
    assert resolves(f"A\n\nSummary: Pull Request resolved: {url}\r\n", url)
    assert not resolves(f"A\n\nPull Request resolved: {url}4", url)
    assert not resolves(f"A\n\nPull-Request: {url}\n\nPull Request resolved: {url}4", url)
    assert not resolves(f"A\n\nReverted {url} on behalf of", url)
