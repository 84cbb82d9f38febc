"""`merge` on a stacked PR lands it and all below it."""

import pytest

from tests.harness import (
    PUSHED,
    REQUIRE_TEST,
    failure,
    failures,
    progress,
    required_checks,
    reviews,
)


def chain(team, *changes):
    prs = [team.green_pr(changes[0])]
    for files in changes[1:]:
        prs.append(team.green_pr(files, base=prs[-1].branch))
    return prs


def ghstack(team, *changes):
    """The branches and PRs that ghstack's classic mode makes."""
    repo, prs = team.repo, []
    parent = base = repo.log()[-1].sha
    for index, files in enumerate(changes, 1):
        name = f"gh/maintainer/{index}"
        repo.push(f"{name}/base", base)
        fields = {"branch": f"{name}/head", "base": f"{name}/base", "message": "[ghstack-poisoned]"}
        prs.append(pr := team.green_pr(files, **fields))
        link = f"{team.bot.github.web_url}/demo/app/pull/{pr.number}"
        parent = repo.commit(
            f"{name}/orig", files, onto=parent, message=f"Change\n\nPull-Request: {link}"
        )
        base = pr.head
    return prs


@pytest.mark.parametrize(
    "merge",
    [
        "{method: merge}",
        pytest.param("{method: squash}", marks=pytest.mark.long),
        pytest.param("{method: squash, land: push}", marks=pytest.mark.long),
    ],
)
async def test_a_chain_lands_bottom_first_and_the_next_pr_is_retargeted(team, repo, merge):
    team.configure(REQUIRE_TEST + f"merge: {merge}")
    low, middle, high = chain(team, {"a.py": "1"}, {"b.py": "1"}, {"c.py": "1"})
    await team.merge(middle)
    await team.run_ci()

    assert repo.files().keys() >= {"a.py", "b.py"}
    assert "c.py" not in repo.files()
    assert [f"#{pr.number}" in c.subject for pr, c in zip((middle, low), repo.log())] == [True] * 2  # noqa: B905
    assert {low.state, middle.state} == {"closed" if "push" in merge else "merged"}
    assert (high.state, high.pull.base) == ("open", "main")
    assert team.trunk_was_tested()


@pytest.mark.long
async def test_an_upper_pr_may_rework_the_lower_one(team, repo):
    team.configure(REQUIRE_TEST + "merge: {method: squash, land: push}\nqueue: {batch: 1}")
    _, high = chain(team, {"a.py": "1", "scratch.py": "1"}, {"a.py": "2", "scratch.py": None})
    await team.merge(high)
    await team.run_ci()

    assert repo.files()["a.py"] == "2"
    assert "scratch.py" not in repo.files()


async def test_each_entry_passes_the_gate(team, repo):
    low, high = chain(team, {"a.py": "1"}, {"b.py": "1"})
    repo.ruleset(reviews(), bypass="always")
    high.review()
    await team.merge(high)

    assert f"On #{low.number}, lower in the stack: The branch requires 1 approving" in failure(high)


@pytest.mark.parametrize(
    "pushed", [0, pytest.param(1, marks=pytest.mark.long)], ids=["lower", "upper"]
)
async def test_a_push_to_any_entry_stops_them_all(team, repo, github, pushed):
    prs = chain(team, {"a.py": "1"}, {"b.py": "1"})
    await team.merge(prs[1])
    github.webhooks.drop("push", "pull_request")
    repo.check(prs[pushed].commit({"late.py": "1"}))
    await team.run_ci()

    assert all(PUSHED in failure(pr) for pr in prs)
    assert not repo.files().keys() & {"a.py", "b.py"}


async def test_a_pr_between_long_lived_branches_is_no_stack_entry(team, repo):
    promotion = team.green_pr({"a.py": "1"}, branch="develop")
    feature = team.green_pr({"b.py": "1"}, base="develop")
    await team.merge(feature)

    assert "b.py" in repo.files("develop")
    assert (promotion.state, promotion.replies()) == ("open", [])


async def test_a_ghstack_lands_its_orig_commits_and_leaves_the_prs_above(team, repo):
    low, middle, high = ghstack(team, {"a.py": "1"}, {"a.py": "2"}, {"c.py": "1"})
    await team.merge(middle)
    await team.run_ci()

    assert repo.files()["a.py"] == "2"
    assert [len(commit.parents) for commit in repo.log()[:2]] == [1, 1]
    assert not any("poisoned" in commit.message for commit in repo.log())
    assert (low.state, middle.state, high.state) == ("closed", "closed", "open")
    assert high.pull.base == "gh/maintainer/3/base"

    await team.merge(high)
    await team.run_ci()
    assert "Landed" in progress(high)
    assert team.trunk_was_tested()


async def test_an_orig_commit_must_be_what_reviewers_saw(team, repo):
    (pr,) = ghstack(team, {"a.py": "reviewed"})
    orig = repo.log("gh/maintainer/1/orig")
    repo.commit(
        "gh/maintainer/1/orig", {"a.py": "other"}, onto=orig[1].sha, message=orig[0].message
    )
    await team.merge(pr)

    assert "is not the change that the PR shows" in failure(pr)


@pytest.mark.parametrize("ended", [pytest.param("closed", marks=pytest.mark.long), "merged"])
async def test_an_abandoned_ghstack_entry_is_not_taken_as_landed(team, ended):
    low, high = ghstack(team, {"a.py": "1"}, {"b.py": "1"})
    low.merge() if ended == "merged" else low.edit(state="closed")
    await team.merge(high)

    assert "closed without landing" in failure(high)


@pytest.mark.long
async def test_a_reverted_ghstack_entry_is_not_taken_as_landed(team, repo):
    low, high = ghstack(team, {"a.py": "1"}, {"b.py": "1"})
    await team.merge(low)
    await team.run_ci()
    await team.say(low, '@trunkline revert -m "It is broken" -c weird', by="admin")
    low.edit(state="closed")
    await team.merge(high)

    assert "closed without landing" in failure(high)


@pytest.mark.long
async def test_a_try_pins_and_builds_a_stack_as_merge_does(team, repo):
    low, high = ghstack(team, {"a.py": "1"}, {"a.py": "2"})
    await team.merge(low)
    await team.run_ci()
    await team.say(high, "@trunkline try")
    assert [repo.files(commit)["a.py"] for commit in team.candidates()] == ["2"]

    low, high = chain(team, {"b.py": "1"}, {"c.py": "1"})
    team.clock.now += 6
    high.comment("@trunkline try")
    team.clock.now += 1
    low.commit({"late.py": "1"})
    await team.bot.settle()
    assert f"On #{low.number}, lower in the stack: New commits" in high.replies("Try failed")[0]


async def test_a_classic_ghstack_says_at_the_command_that_it_needs_a_bypass(team, repo):
    (pr,) = ghstack(team, {"a.py": "1"})
    repo.ruleset(required_checks("test"))
    await team.merge(pr)

    assert "`ghstack --direct`" in failure(pr)


@pytest.mark.long
async def test_a_chain_lands_under_an_up_to_date_rule(team, repo, bot):
    repo.ruleset(required_checks("test", strict=True))
    prs = chain(team, {"a.py": "1"}, {"b.py": "1"})
    await team.merge(prs[1])
    for pr in prs:
        await bot.wait(10)
        assert (pr.state, pr.pull.base) == ("open", "main")
        assert repo.repo.git.contains(pr.head, repo.tip("main"))
        repo.check(pr.head)
        await bot.settle()
        assert pr.state == "merged"


@pytest.mark.long
@pytest.mark.parametrize("ended", ["closed", "merged"])
async def test_nothing_lands_on_the_branch_of_a_pr_that_was_ended_by_hand(team, repo, ended):
    low, high = chain(team, {"a.py": "1"}, {"b.py": "1"})
    await team.merge(high)
    low.merge() if ended == "merged" else low.edit(state="closed")
    await team.run_ci()
    assert f"#{low.number}" in failure(high)

    await team.merge(high)
    assert f"On #{low.number}, lower in the stack: It is no longer open" in failures(high)[-1]
    assert (high.state, repo.tip(low.branch)) == ("open", low.head)
    assert "b.py" not in repo.files()


@pytest.mark.parametrize(
    "rework", [{"a.py": None, "b.py": "1"}, pytest.param({"a.py": "2"}, marks=pytest.mark.long)]
)
async def test_a_rework_that_the_merge_api_would_get_wrong_is_refused_at_once(team, repo, rework):
    team.configure(REQUIRE_TEST + "merge: {method: squash}")
    low, high = chain(team, {"a.py": "1"}, rework)
    await team.merge(high)
    await team.run_ci()

    assert "Land the PRs below it first" in failure(high)
    assert (low.state, team.tested) == ("open", [])


@pytest.mark.long
@pytest.mark.parametrize("method", ["merge", "squash"])
async def test_a_forced_stack_skips_ci_but_no_review(team, repo, bot, method):
    team.configure(REQUIRE_TEST + f"merge: {{method: {method}}}")
    repo.ruleset(reviews(), bypass="always")
    low, high = chain(team, {"a.py": "1"}, {"b.py": "1"})
    repo.check(low.head, "failure")
    high.review()
    force = '@trunkline merge -f "the site is down"'
    await team.say(high, force, by="admin")
    assert f"On #{low.number}, lower in the stack: The branch requires 1" in failure(high)

    low.review()
    await team.say(high, force, by="admin")
    await bot.wait(5)
    assert (low.state, high.state, team.candidates()) == ("merged", "merged", [])


@pytest.mark.long
async def test_a_lower_pr_with_its_own_command_outlives_the_one_above(team, repo):
    low, high = chain(team, {"a.py": "1"}, {"bad.py": "1"})
    await team.merge(low)
    await team.merge(high)
    await team.run_ci(lambda files: "bad.py" not in files)

    assert (low.state, len(low.replies("Merge started")), failures(low)) == ("merged", 1, [])
    assert "`test`" in failure(high)
    assert team.trunk_was_tested()


@pytest.mark.long
async def test_a_fork_on_top_of_a_chain_lands_only_as_a_named_commit(team, repo):
    low = team.green_pr({"a.py": "1"})
    high = team.green_pr({"b.py": "1"}, base=low.branch, by="outsider")
    await team.merge(high, options="--stack")
    assert "--sha" in failure(high)
    assert (low.replies(), team.candidates()) == ([], [])

    await team.merge(high, options=f"--stack --sha {high.head}")
    await team.run_ci()
    assert (low.state, high.state) == ("merged", "merged")
    assert team.trunk_was_tested()


@pytest.mark.long
@pytest.mark.parametrize("method", ["squash", "merge"])
async def test_a_stack_does_not_stop_half_way_for_a_dismissed_approval(team, repo, method):
    team.configure(REQUIRE_TEST + f"merge: {{method: {method}}}")
    repo.ruleset(reviews(dismiss_stale_reviews_on_push=True))
    prs = chain(team, {"a.py": "1"}, {"b.py": "1"})
    for pr in prs:
        pr.review()
    await team.merge(prs[1])
    await team.run_ci()

    assert {pr.state for pr in prs} == {"merged" if method == "merge" else "open"}
    assert method == "merge" or "would dismiss its approval" in failure(prs[1])


async def test_a_pr_reopened_beneath_after_the_command_does_not_make_a_stack(
    team, repo, bot, clock
):
    low, high = chain(team, {"a.py": "1"}, {"b.py": "1"})
    low.edit(state="closed")
    clock.now += 6
    high.comment("@trunkline merge")
    clock.now += 1
    low.edit(state="open")
    await bot.settle()

    assert "It was opened after the command" in failure(high)
