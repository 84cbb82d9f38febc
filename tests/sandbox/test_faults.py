import asyncio

import pytest

from bot.sandbox import WRITE, Sandbox, free_port


@pytest.fixture
def pr(repo):
    return repo.open_pr({"a": "1"})


def say(app, **options):
    return app("POST", "issues/1/comments", {"body": "Hello"}, **options)


@pytest.mark.parametrize(("when", "comments"), [("before", 0), ("after", 1)])
async def test_a_failure_strikes_the_bot_before_or_after_its_write(github, app, pr, when, comments):
    github.faults.fail(WRITE, 503, when=when)
    assert (await say(app, token=github.tokens["admin"])).status == 201
    assert (await app("GET", "pulls")).status == 200
    assert ((await say(app)).status, len(pr.replies())) == (503, comments)
    assert (await say(app)).status == 201


@pytest.mark.parametrize(("when", "comments"), [("before", 0), ("after", 1)])
async def test_a_held_request_waits_for_its_release(github, app, pr, when, comments):
    hold = github.faults.hold("POST .*/comments", when=when)
    request = asyncio.create_task(say(app))
    await hold.reached()
    assert (request.done(), len(pr.replies())) == (False, comments)
    hold.release()
    assert ((await request).status, len(pr.replies())) == (201, 1)


async def test_a_held_push_loses_the_race_for_the_trunk(github, repo, app, git):
    await git.commit("mine")
    hold = github.faults.hold("git push .* refs/heads/main")
    push = asyncio.create_task(git("push", "--force", git.url(app.token), "main", fails=True))
    await hold.reached()
    theirs = repo.commit("main", {"theirs": "1"})
    hold.release()
    assert "cannot lock ref" in await push
    assert repo.sha() == theirs


async def test_graphql_fails_by_operation_name(github, app):
    github.faults.fail("graphql Two$")
    assert "data" in await app.graphql("query One { __typename }")
    assert (await app.graphql("query Two { __typename }"))["status"] == "502"


async def test_the_primary_limit_resets_and_spares_unchanged_replies(github, app, clock):
    github.faults.rate_limit(2)
    unless = {"If-None-Match": (await app("GET", "pulls")).headers["ETag"]}
    assert (await app("GET", "pulls", **unless)).headers["x-ratelimit-remaining"] == "1"
    await app("GET", "pulls")
    refusal = await app("GET", "pulls")
    assert (refusal.status, refusal.headers["x-ratelimit-remaining"]) == (403, "0")
    assert ["data" in await app.graphql("{ __typename }") for _ in range(3)] == [True, True, False]
    clock.now = int(refusal.headers["x-ratelimit-reset"])
    await app.sign_in()
    assert (await app("GET", "pulls")).status == 200


async def test_the_secondary_limit_says_how_long_to_wait(github, app, pr, clock):
    github.faults.write_limit(per_minute=2)
    replies = [await say(app) for _ in range(3)]
    assert [reply.status for reply in replies] == [201, 201, 403]
    clock.now += int(replies[-1].headers["retry-after"])
    assert (await say(app)).status == 201


async def test_reads_lag_behind_writes_until_github_catches_up(github, repo, app, pr):
    async def seen():
        pull = (await app("GET", "pulls/1")).data
        pull_ref = (await app("GET", "git/ref/pull/1/head")).data["object"]["sha"]
        return (
            (await app("GET", "git/ref/heads/new")).status,
            pull_ref == pr.head,
            pull["mergeable"],
        )

    github.faults.lag("new_ref", "pull_ref", "mergeable")
    repo.commit("new", {"b": "1"})
    pr.commit({"a": "2"})
    assert await seen() == (404, False, None)
    github.faults.catch_up()
    assert await seen() == (200, True, True)


async def test_a_landed_pull_request_can_stay_open_but_never_merges_twice(github, repo, app, pr):
    github.faults.lag("base_modified", "pull_open")
    replies = [await app("PUT", "pulls/1/merge", {"merge_method": "squash"}) for _ in range(3)]
    assert [reply.status for reply in replies] == [405, 200, 405]
    assert "Base branch was modified" in replies[0].data["message"]
    assert (pr.state, len(repo.log())) == ("open", 2)
    github.faults.catch_up()
    assert pr.state == "merged"


async def test_a_fault_in_delivering_webhooks_is_raised_and_not_waited_for(tmp_path):
    github = await Sandbox(tmp_path).__aenter__()
    github.bot_env(free_port())
    github.webhooks.send("push", {"not JSON": object()})

    with pytest.raises(TypeError):
        await github.drained()
    with pytest.raises(TypeError):
        await github.__aexit__()
