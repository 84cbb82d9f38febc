import asyncio
import hmac
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from github import Auth, Github

from bot.sandbox import ApiError


@pytest.mark.parametrize(
    ("issued", "expires", "status"), [(-60, 600, 200), (5, 60, 401), (-60, 0, 401), (0, 601, 401)]
)
async def test_a_jwt_is_judged_by_the_sandboxs_clock(app, issued, expires, status):
    reply = await app("GET", "/app", token=app.jwt(issued, expires))
    assert reply.status == status
    assert reply.headers["Date"] == "Fri, 15 Jan 2027 08:00:00 GMT"


async def test_jwts_and_tokens_do_not_stand_in_for_each_other(app):
    assert (await app("GET", "/app")).status == 401
    assert (await app("GET", "pulls", token=app.jwt())).status == 401
    assert (await app("GET", "/app", token=app.jwt()[:-8] + "AAAAAAAA")).status == 401
    assert (await app("GET", "/user")).status == 403


async def test_a_token_is_long_lasts_an_hour_and_can_be_narrowed(github, app, clock):
    assert app.token.startswith("ghs_") and len(app.token) > 200
    clock.now += 3599
    assert (await app("GET", "pulls")).status == 200
    clock.now += 1
    assert (await app("GET", "pulls")).status == 401
    assert github.requests[-1] == {"method": "GET", "path": "/repos/demo/app/pulls", "status": 401}
    assert (await app.sign_in(permissions={"administration": "write"})).status == 422
    await app.sign_in(permissions={"issues": "read"})
    reply = await app("POST", "issues", {"title": "x"})
    assert (reply.status, reply.headers["X-Accepted-GitHub-Permissions"]) == (403, "issues=write")


async def test_private_repositories_out_of_reach_do_not_exist(github, app):
    secret = github.add_repo("demo/secret", private=True, install=False)
    assert (await app("GET", "/repos/demo/secret")).status == 404
    github.install(secret)
    assert (await app("GET", "/repos/demo/secret")).status == 200


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("PATCH", "git/ref/heads/main", {"sha": "0"}, 404),
        ("GET", "pulls?label=x", None, 422),
        ("GET", "pulls/one", None, 404),
        ("POST", "issues", {"title": "x", "tilte": "y"}, 422),
        ("POST", "issues", {"title": 1}, 422),
        ("POST", "issues/1/comments", {"body": "x" * 65537}, 422),
        ("POST", "pulls", {"title": "x", "head": "change-1", "base": "main"}, 422),
        ("POST", "pulls", {"title": "x", "head": "main", "base": "main"}, 422),
        ("POST", "git/refs", {"ref": "refs/heads/x", "sha": "0" * 40}, 422),
        ("POST", "check-runs", {"name": "x", "head_sha": "main", "status": "completed"}, 422),
        ("DELETE", "issues/1/labels/absent", None, 404),
    ],
)
async def test_bad_requests_are_refused(repo, app, method, path, body, status):
    repo.open_pr({"a": "1"})
    assert (await app(method, path, body)).status == status


async def test_people_cannot_do_more_than_their_role_allows(repo):
    pr = repo.open_pr({"a": "1"})
    comment = pr.comment("Mine")
    for deed in (
        lambda: pr.label("x", by="outsider"),
        lambda: pr.merge(by="outsider"),
        lambda: pr.edit(by="outsider", state="closed"),
        lambda: pr.review(by="maintainer"),
        lambda: repo.api("outsider", "PATCH", f"issues/comments/{comment['id']}", {"body": "x"}),
        lambda: repo.api("admin", "POST", "check-runs", {"name": "x", "head_sha": pr.head}),
        lambda: repo.api("maintainer", "PATCH", "", {"private": True}),
    ):
        with pytest.raises(ApiError, match=r"^(403|422)"):
            deed()


async def test_pygithub_pages_through_comments_and_merges(github, repo):
    pr = repo.open_pr({"a": "1"})
    for number in range(65):
        pr.comment(str(number))

    def work():
        auth = Auth.Token(github.tokens["admin"])
        pauses = {"seconds_between_requests": None, "seconds_between_writes": None}
        with Github(auth=auth, base_url=github.api_url, **pauses) as client:
            pull = client.get_repo("demo/app").get_pull(1)
            return [it.body for it in pull.get_issue_comments()], pull.merge(sha=pr.head).sha

    assert await asyncio.to_thread(work) == ([str(n) for n in range(65)], repo.sha())


async def test_activity_pages_by_cursor_while_new_pushes_arrive(repo, app):
    first = repo.commit("b", {"a": "1"})
    repo.commit("b", {"a": "2"})
    repo.commit("b", {"a": "3"}, onto=first, by="reviewer")
    page = await app("GET", "activity?ref=refs/heads/b&per_page=2")
    repo.delete_branch("b")
    rows = page.data + (await app("GET", str(page.links["next"]["url"]))).data
    assert [row["activity_type"] for row in rows] == ["force_push", "push", "branch_creation"]
    assert rows[0]["actor"]["login"] == "reviewer"


async def test_an_unchanged_list_is_not_sent_again(repo, app):
    unless = {"If-None-Match": (await app("GET", "pulls")).headers["ETag"]}
    assert (await app("GET", "pulls", **unless)).status == 304
    repo.open_pr({"a": "1"})
    assert (await app("GET", "pulls", **unless)).status == 200


async def test_old_names_redirect_and_suspension_shuts_the_app_out(github, repo, app):
    repo.api("admin", "PATCH", "", {"name": "new"})
    assert (await app("GET", "pulls")).status == 301
    moved = await app("POST", "issues", {"title": "x"})
    assert (moved.status, repo.repo.issues) == (307, {})
    assert (await app("POST", moved.headers["Location"], {"title": "x"})).status == 201
    github.suspend()
    assert (await app("GET", "/repos/demo/new")).status == 403
    assert (await app.sign_in()).status == 403


async def test_webhooks_are_signed_and_ordered_unless_a_test_meddles(github, repo, app):
    pr, hooks, seen = repo.open_pr({"a": "1"}), github.webhooks, []

    async def receive(request):
        body = await request.read()
        digest = hmac.digest(hooks.secret.encode(), body, "sha256").hex()
        if request.headers["X-Hub-Signature-256"] == f"sha256={digest}":
            seen.append((json.loads(body)["comment"]["body"], request.headers["X-GitHub-Delivery"]))
        return web.Response()

    async with RawTestServer(receive) as server:
        hooks.url = str(server.make_url("/"))
        for meddle, texts in (
            (hooks.resume, "ab"),
            (hooks.hold, "cd"),
            (hooks.repeat, "e"),
            (hooks.drop, "f"),
        ):
            meddle()
            for text in texts:
                pr.comment(text)
            hooks.resume(reverse=True)
        await github.drained()
        assert "".join(text for text, _ in seen) == "abdcee"
        assert seen[-1] == seen[-2]

        lost = (await app("GET", "/app/hook/deliveries?status=failure", token=app.jwt())).data[0]
        await app("POST", f"/app/hook/deliveries/{lost['id']}/attempts", token=app.jwt())
        await github.drained()
        assert seen[-1] == ("f", lost["guid"])


async def test_rights_follow_the_account_and_not_its_old_login(github, app):
    async def permission(login):
        return (await app("GET", f"collaborators/{login}/permission")).data["permission"]

    github.add_user("first", "maintain")
    github.add_team("core", "first", role=None)
    github.rename_user("first", "second")
    github.add_user("first")
    assert (await permission("first"), await permission("second")) == ("read", "write")
    memberships = "/orgs/demo/teams/core/memberships/"
    assert [(await app("GET", memberships + who)).status for who in ("first", "second")] == [
        404,
        200,
    ]


async def test_another_app_opens_pull_requests_as_a_bot(github, repo):
    github.add_app("updater", contents="write", pull_requests="write")
    repo.open_pr({"lock": "2"}, by="updater[bot]")
    author = repo.api("admin", "GET", "pulls/1")["user"]
    assert (author["login"], author["type"]) == ("updater[bot]", "Bot")
