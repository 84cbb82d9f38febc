import asyncio
from urllib.parse import quote

import pytest
from sqlalchemy import event

from bot.sandbox import auth
from bot.sandbox.errors import ApiError
from bot.web.access import SESSION_SECONDS, Access
from bot.web.anonymous import TRUSTED_SECONDS
from bot.web.page_cache import FRESH_SECONDS, MAX_WAITING
from tests.web.values import TOKEN

SECRET_PAGES = "/hush/skunkworks", "/hush/skunkworks/pull/1"


async def test_a_private_repository_changes_nothing_that_a_stranger_sees(
    team, github, ask, start_secret_project
):
    paths = "/", "/demo/app", "/metrics", "/readyz", "/sign-in", *SECRET_PAGES
    before = [await ask(path) for path in paths]
    await start_secret_project()

    for path in "/", *SECRET_PAGES:
        assert "Buy the rival" in (await ask(path, TOKEN)).text
        assert "rival" not in (await ask(path, fresh=False)).text  # nor is the team's copy shared
    assert 'repository="hush/skunkworks"' in (await ask("/metrics", TOKEN)).text
    assert [await ask(path) for path in paths] == before
    assert await ask("/hush/skunkworks") == await ask("/no/such-thing")
    assert (await ask("/hush/skunkworks")).status == 404

    # A repository vanishes once it is private, or no longer served.
    other = github.add_repo("demo/other")
    await team.bot.settle()
    assert [(await ask(path)).status for path in ("/Demo/App", "/demo/other")] == [200, 200]

    team.repo.api("admin", "PATCH", "", {"private": True})
    github.uninstall(other)
    await team.bot.settle()
    assert [(await ask(path)).status for path in ("/Demo/App", "/demo/other")] == [404, 404]
    assert "demo/" not in (await ask("/")).text + (await ask("/metrics")).text


async def test_a_site_that_wants_a_sign_in_shows_strangers_nothing(team, clock, ask, monkeypatch):
    await team.queued_pr({"a": "1"}, title="Buy the rival")
    paths, usual, asked = ("/", "/demo/app", "/demo/app/pull/1", "/metrics"), auth.authenticate, []

    def private_mode(world, header):
        if header is None:
            asked.append(status)
            raise ApiError(status, "Must authenticate to access this API.")
        return usual(world, header)

    for status in 401, 502:
        monkeypatch.setattr(auth, "authenticate", usual)
        clock.now += TRUSTED_SECONDS
        assert "Buy the rival" in (await ask("/")).text

        await team.bot.wait(TRUSTED_SECONDS)
        monkeypatch.setattr(auth, "authenticate", private_mode)
        for path in paths:
            assert "demo/app" not in (await ask(path)).text
            assert "demo/app" in (await ask(path, TOKEN)).text
        assert await ask("/demo/app") == await ask("/no/such-thing")
        assert asked.count(status) == 1


@pytest.mark.parametrize(
    "bot_settings", [{}, pytest.param({"dashboard_token": "  "}, marks=pytest.mark.long)]
)
async def test_with_no_token_set_nobody_sees_a_private_repository(ask, start_secret_project):
    await start_secret_project()
    for token in "", "None":
        assert (await ask(SECRET_PAGES[0], token)).status == 401
        assert (await ask("/sign-in", method="POST", data={"token": token})).status == 403
    assert "TRUNKLINE_DASHBOARD_TOKEN" in (await ask(SECRET_PAGES[0])).text


async def test_signing_in_gives_a_cookie_that_is_not_the_token_and_expires(
    bot, clock, ask, start_secret_project, capsys
):
    await start_secret_project()
    page = SECRET_PAGES[1]
    assert (await ask(f"{page}?token={quote(TOKEN)}")).status == 404
    assert (await ask("/metrics", "wrong-é")).status == 401
    for form in {"token": TOKEN[:-1]}, {}, b"\xff=\x00":
        refused = await ask(page, method="POST", data=form)
        assert refused.status == 403 and "Set-Cookie" not in refused.headers
    assert (await ask(page, method="POST", data={"token": "x" * 5000})).status == 413

    origin = {"Origin": "https://bot.example"}
    reply = await ask(page, method="POST", data={"token": f" {TOKEN}\n"}, headers=origin)
    assert (reply.status, reply.headers["Location"]) == (303, page)
    cookie, *flags = reply.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax", "Secure"} <= set(flags)
    assert (await ask(page, headers={"Cookie": cookie})).status == 200
    for altered in cookie[:-4], cookie + "é", cookie.rpartition(".")[0] + ".":
        assert (await ask(page, headers={"Cookie": altered})).status == 404

    class Returning:
        headers, cookies = {}, dict([cookie.split("=")])

    changed = type(bot.settings)(webhook_secret=bot.settings.webhook_secret, dashboard_token="new")
    assert Access(bot.settings, clock).is_team(Returning)
    assert not Access(changed, clock).is_team(Returning)
    clock.now += SESSION_SECONDS
    assert (await ask(page, headers={"Cookie": cookie})).status == 404
    assert TOKEN not in str(capsys.readouterr()) + str(reply)


async def test_signing_out_ends_that_session_and_no_other(ask, start_secret_project):
    await start_secret_project()
    page = SECRET_PAGES[1]
    replies = [await ask(page, method="POST", data={"token": TOKEN}) for _ in range(2)]
    left, other = ({"Cookie": reply.headers["Set-Cookie"].partition(";")[0]} for reply in replies)
    for _ in range(2):
        assert (await ask("/sign-out", method="POST", headers=left)).status == 303

    assert (await ask(page, headers=left)).status == 404
    assert (await ask(page, headers=other)).status == 200
    assert (await ask(page, TOKEN, headers=left)).status == 200


@pytest.mark.long
async def test_a_rush_of_strangers_shares_copies_and_the_excess_is_refused(team, bot, clock, ask):
    queries = []
    engine = bot.server.services.database.engine.sync_engine
    event.listen(engine, "before_cursor_execute", lambda *call: queries.append(call[2]))
    await ask("/demo/app")
    for_one = len(queries)
    clock.now += FRESH_SECONDS
    crowd = [ask(f"/demo/app?x={n}", fresh=False) for n in range(3 * MAX_WAITING)]
    assert {reply.status for reply in await asyncio.gather(*crowd)} == {200}
    assert len(queries) <= 2 * for_one

    crowd = [ask(f"/demo/app/pull/{n}", fresh=False) for n in range(5 * MAX_WAITING)]
    *strangers, member, probe = await asyncio.gather(
        *crowd, ask("/", TOKEN, fresh=False), ask("/readyz", fresh=False)
    )
    assert {reply.status for reply in strangers} == {200, 503}
    assert member.status == probe.status == 200


@pytest.mark.parametrize("opened", [False, True])
async def test_an_enterprise_servers_repositories_are_shown_only_if_asked_for(
    team, bot, ask, opened
):
    await team.queued_pr({"a": "1"}, title="Buy the rival")
    bot.server.services.settings = bot.settings.model_copy(
        update={
            "web_url": "https://github.example",
            "api_url": bot.settings.api_url,
            "dashboard_public": opened,
        }
    )

    assert ("Buy the rival" in (await ask("/")).text) is opened
