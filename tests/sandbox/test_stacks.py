import pytest

from bot.sandbox import ApiError


@pytest.fixture
def stack(repo):
    prs = [repo.open_pr({"a": "1"})]
    for name in "bc":
        prs.append(repo.open_pr({name: "1"}, base=prs[-1].branch))
    repo.api("maintainer", "POST", "stacks", {"pull_requests": [pr.number for pr in prs]})
    return prs


async def test_a_stack_locks_bases_and_the_plain_merge_until_it_is_dissolved(repo, stack):
    low, middle, _ = stack
    with pytest.raises(ApiError, match="403"):
        low.merge()
    with pytest.raises(ApiError, match="part of a stack"):
        middle.edit(base="main")
    repo.api("maintainer", "POST", f"stacks/{low.pull.stack.number}/unstack")
    with pytest.raises(ApiError, match="head of the pull request below"):
        repo.api("maintainer", "POST", "stacks", {"pull_requests": [middle.number, low.number]})
    low.merge()
    middle.edit(base="main")


async def test_an_asynchronous_merge_takes_those_below_and_rebases_those_above(
    github, repo, app, stack
):
    _, middle, high = stack
    path = f"pulls/{middle.number}/merge-async"
    github.faults.lag("async_merge")
    first, second = [await app("PUT", path, {"merge_method": "squash"}) for _ in range(2)]
    assert (first.status, second.status, middle.state) == (202, 409, "open")
    github.faults.catch_up()

    result = (await app("GET", f"{path}/{first.data['details']['uuid']}")).data
    assert (result["status"], result["details"]["sha"]) == ("merged", repo.tip("main"))
    assert [pr.state for pr in stack] == ["merged", "merged", "open"]
    assert (high.pull.base, repo.log(high.head)[1].sha) == ("main", repo.tip("main"))


async def test_a_stack_behind_its_trunk_is_not_merged(repo, app, stack):
    repo.commit("main", {"d": "1"})
    path = f"pulls/{stack[0].number}/merge-async"
    job = (await app("PUT", path)).data["details"]["uuid"]

    assert (await app("GET", f"{path}/{job}")).data["status"] == "failed"
    assert stack[0].state == "open"
