"""GitHub's own stacks lock their PRs' bases, and refuse the plain merge endpoint."""

import pytest

from tests.harness import PUSHED, REQUIRE_TEST, failure, failures, progress, required_checks
from tests.stories.test_stacks import chain

long = pytest.mark.long


def native_stack(team, *, behind=True):
    if behind:
        prs = chain(team, {"a.py": "1"}, {"b.py": "1"}, {"c.py": "1"})
    else:
        prs = [team.green_pr({"a.py": "1"}, base="main")]
        prs.append(team.green_pr({"b.py": "1"}, base=prs[0].branch))
    team.repo.api("maintainer", "POST", "stacks", {"pull_requests": [pr.number for pr in prs]})
    return prs


def without_bypass(team, method="squash"):
    team.configure(REQUIRE_TEST + f"merge: {{method: {method}}}")
    team.repo.ruleset(required_checks("test"))


def merged_async(github):
    paths = (it["path"] for it in github.requests if it["method"] == "PUT")
    return [int(path.split("/")[-2]) for path in paths if path.endswith("/merge-async")]


@pytest.mark.parametrize(
    "route",
    [
        pytest.param("push", marks=long),
        "squash",
        pytest.param("merge", marks=long),
        pytest.param("rebase", marks=long),
    ],
)
async def test_it_lands_by_push_or_with_no_bypass(team, repo, route):
    if route != "push":
        without_bypass(team, route)
    low, middle, high = prs = native_stack(team)
    heads = [pr.head for pr in prs]
    await team.merge(middle)
    await team.run_ci()

    assert (low.state, middle.state) == ("merged", "merged")
    assert (high.state, high.pull.base) == ("open", "main")
    assert [pr.head for pr in prs] == heads
    assert repo.files().keys() & {"a.py", "b.py", "c.py"} == {"a.py", "b.py"}
    assert team.trunk_was_tested()


@long
async def test_its_bottom_is_merged_asynchronously_and_github_rebases_the_rest(team, repo, github):
    without_bypass(team)
    low, high = native_stack(team, behind=False)
    await team.merge(low)
    await team.run_ci()
    assert (low.state, high.pull.base) == ("merged", "main")
    assert high.pull.stack
    assert repo.log(high.head)[1].sha == repo.tip("main")

    repo.check(high.head)
    await team.merge(high, options=f"--sha {high.head}")
    await team.run_ci()
    assert high.state == "merged"
    assert merged_async(github) == [low.number, high.number]


@long
@pytest.mark.parametrize("route", ["push", "api"])
async def test_its_bottom_lands_though_the_trunk_has_moved_on(team, route):
    if route == "api":
        without_bypass(team)
    low, middle, _ = native_stack(team)
    await team.merge(low)
    await team.run_ci()

    assert (low.state, failures(low), middle.pull.base) == ("merged", [], "main")
    assert team.trunk_was_tested()


@long
@pytest.mark.parametrize("meanwhile", ["push", "nothing"])
async def test_a_crash_while_github_merges_in_the_background(team, repo, bot, github, meanwhile):
    without_bypass(team)
    low, _ = native_stack(team, behind=False)
    github.faults.lag("async_merge")
    held = github.faults.hold("GET .*/merge-async/")
    team.clock.now += 6
    low.comment("@trunkline merge")
    (await bot.until(held)).cancel()
    await bot.kill()
    held.release(502)
    if meanwhile == "push":
        low.commit({"late.py": "1"})
    github.faults.catch_up()
    team.clock.now += 60
    await bot.restart()

    assert ("a.py" in repo.files()) == (meanwhile == "nothing")
    assert PUSHED in failure(low) if meanwhile == "push" else "Landed" in progress(low)
    assert merged_async(github) == [low.number]
