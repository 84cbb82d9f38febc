"""Three PRs land on every kind of repository, with no config file and no edit to its CI."""

import itertools

import pytest

from tests.harness import PUSHED, Team, failure, failures, required_checks, reviews

LINEAR = {"type": "required_linear_history"}
METHODS = {
    "merge": "allow_merge_commit",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase_merge",
}
ON_PULL_REQUEST = "on: {pull_request: {}, push: {branches: [main]}}\njobs:\n  test: {}\n"
WORKFLOWS = {
    "push": "on: push\njobs:\n  test: {}\n",
    "pull_request": ON_PULL_REQUEST,
    "skips drafts": ON_PULL_REQUEST.replace(
        "test: {}", 'test: {if: "!github.event.pull_request.draft"}'
    ),
    "outside": None,
}
RULES = ("unprotected", "ruleset", "classic", "strict", "linear")
CELLS = list(itertools.product(RULES, ("bypass", "no bypass"), METHODS, WORKFLOWS))
# Each kind of rule with and without a bypass, and each method and kind of CI with both.
COVERING = [
    ("unprotected", "no bypass", "merge", "outside"),
    ("ruleset", "no bypass", "squash", "pull_request"),
    ("ruleset", "bypass", "merge", "skips drafts"),
    ("classic", "no bypass", "rebase", "skips drafts"),
    ("classic", "bypass", "squash", "outside"),
    ("strict", "no bypass", "merge", "push"),
    ("strict", "bypass", "rebase", "pull_request"),
    ("linear", "bypass", "squash", "push"),
    ("linear", "no bypass", "merge", "push"),
]


async def passes(job):
    return "success", ""


def set_up(github, rules, bypass, method, ci):
    repo = github.people
    if WORKFLOWS[ci]:
        repo.commit("main", {".github/workflows/ci.yml": WORKFLOWS[ci]}, by="admin")
        github.ci.enable(passes)
    else:
        github.ci.enable_outside("test", work=passes)
    repo.api("admin", "PATCH", "", {flag: name == method for name, flag in METHODS.items()})
    if rules == "classic":
        allowances = {"apps": ["trunkline"] if bypass == "bypass" else []}
        repo.protect(
            required_status_checks={"strict": False, "contexts": ["test"]},
            required_pull_request_reviews={
                "required_approving_review_count": 1,
                "bypass_pull_request_allowances": allowances,
            },
        )
    elif rules != "unprotected":
        checks = required_checks("test", strict=rules == "strict")
        extra = [LINEAR] if rules == "linear" else []
        repo.ruleset(reviews(), checks, *extra, bypass="always" if bypass == "bypass" else None)


async def approved_prs(team, *names):
    prs = [team.repo.open_pr({f"{name}.py": name}) for name in names]
    for pr in prs:
        pr.review()
    await team.bot.settle()
    return prs


@pytest.fixture
def team(repo, bot):
    return Team(repo, bot)


@pytest.mark.parametrize(
    ("rules", "bypass", "method", "ci"),
    [cell if cell in COVERING else pytest.param(*cell, marks=pytest.mark.long) for cell in CELLS],
)
async def test_three_prs_land_on_tested_trees(team, repo, github, bot, rules, bypass, method, ci):
    set_up(github, rules, bypass, method, ci)
    prs = await approved_prs(team, "a", "b", "c")
    await team.merge(*prs)
    if rules == "linear" and method == "merge":
        assert all("allow no merge method. Enable one" in failure(pr) for pr in prs)
        return
    for _ in range(6):
        if any(pr.state == "open" for pr in prs):
            await bot.wait(125)

    assert [pr.state for pr in prs] == ["merged"] * 3
    moves = [it.payload for it in github.webhooks.log if it.name == "push"]
    tips = [
        m["after"] for m in moves if m["ref"] == "refs/heads/main" and m["sender"]["type"] == "Bot"
    ]
    assert tips
    assert {repo.tree(tip) for tip in tips} <= github.ci.passed_trees
    assert team.candidates() == []
    for candidate in repo.repo.pulls[3:]:
        assert candidate.state == "closed"
        assert candidate.draft or ci == "skips drafts"
        assert not candidate.comments
        assert not set("@#") & set(candidate.title + candidate.body)


async def test_a_forbidden_method_is_refused_with_the_fix(team, repo):
    team.configure("merge: {method: merge}")
    repo.ruleset(LINEAR)
    (pr,) = await approved_prs(team, "a")
    await team.merge(pr)

    assert "Set `merge.method`" in failure(pr)
    assert "`squash` and `rebase`" in failure(pr)


async def test_ci_that_builds_only_prs_is_remembered(team, repo, github, bot):
    set_up(github, "ruleset", "bypass", "merge", "outside")
    first, second, third = await approved_prs(team, "a", "b", "c")
    await team.merge(first, second)
    assert second.state == "open"
    await bot.wait(121)
    assert second.state == "merged"

    await bot.restart()
    await team.merge(third)
    assert third.state == "merged"


async def test_an_update_that_would_void_the_approval_is_refused_at_the_command(team, repo):
    pr = team.green_pr({"a.py": "1"})
    team.move_trunk()
    repo.ruleset(reviews(dismiss_stale_reviews_on_push=True), required_checks("test", strict=True))
    pr.review()
    await team.merge(pr)

    assert "would void its approval" in failure(pr)
    assert pr.replies("Merge started") == []


async def test_the_bots_update_is_no_abort_but_a_push_beside_it_is(team, repo, github, bot):
    own, other = team.green_pr({"a.py": "1"}), team.green_pr({"b.py": "1"})
    team.move_trunk()
    repo.ruleset(required_checks("test", strict=True))
    await team.merge(own)
    repo.check(own.head)
    await bot.settle()
    assert (own.state, failures(own)) == ("merged", [])

    team.clock.now += 6
    other.comment("@trunkline merge")
    update = github.faults.hold("PUT .*/update-branch", when="after")
    working = await bot.until(update)
    repo.check(other.commit({"b.py": "2"}))
    update.release()
    await working
    assert PUSHED in failure(other)


async def test_ci_that_starts_only_on_ready_for_review_is_started(team, repo, github):
    pr = team.green_pr({"a.py": "1"})
    flow = "on: {pull_request: {types: [ready_for_review]}}\njobs:\n  test: {}\n"
    repo.commit("main", {".github/workflows/ci.yml": flow}, by="admin")
    repo.ruleset(required_checks("test"))
    github.ci.enable(passes)
    await team.merge(pr)

    assert pr.state == "merged"


async def test_an_approval_is_not_voided_for_a_pr_that_falls_behind_in_the_queue(team, repo):
    repo.ruleset(reviews(dismiss_stale_reviews_on_push=True), required_checks("test", strict=True))
    first, second = await approved_prs(team, "a", "b")
    for pr in first, second:
        repo.check(pr.head)
    await team.merge(first, second)

    assert first.state == "merged"
    assert "would void its approval" in failure(second)
    assert second.pull.reviews[0].state == "APPROVED"


async def test_ci_on_pushes_beside_ci_that_builds_only_prs(team, repo, github, bot):
    set_up(github, "unprotected", "no bypass", "merge", "push")
    github.ci.enable_outside("outside", work=passes)
    prs = await approved_prs(team, "a", "b")
    await team.merge(*prs)
    await bot.wait(300, steps=3)

    assert {pr.state for pr in prs} == {"merged"}
