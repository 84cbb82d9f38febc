"""`merge` on a stacked PR lands it and all below it."""

import pytest

from tests.harness import PUSHED, REQUIRE_TEST, failure, progress, required_checks, reviews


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
    "merge", ["{method: merge}", "{method: squash}", "{method: squash, land: push}"]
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


@pytest.mark.parametrize("pushed", [0, 1], ids=["lower", "upper"])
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


async def test_an_abandoned_ghstack_entry_is_not_taken_as_landed(team):
    low, high = ghstack(team, {"a.py": "1"}, {"b.py": "1"})
    low.edit(state="closed")
    await team.merge(high)

    assert "closed without landing" in failure(high)


async def test_a_classic_ghstack_says_at_the_command_that_it_needs_a_bypass(team, repo):
    (pr,) = ghstack(team, {"a.py": "1"})
    repo.ruleset(required_checks("test"))
    await team.merge(pr)

    assert "`ghstack --direct`" in failure(pr)
