"""Set-up against the sandbox, with the browser's part played over plain HTTP."""

import asyncio
import html
import json
import re
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
from yarl import URL

from bot.github.registration import EVENTS, PERMISSIONS
from bot.install.doctor import examine
from bot.install.setup import Setup
from bot.sandbox import auth
from bot.settings import load_settings
from tests.schemas import checker

HOOK = "https://bot.invalid/webhook"


@asynccontextmanager
async def creating(github, **options):
    """Gives a browser, and the address to which GitHub sends it back."""
    said, opened = [], asyncio.Future()
    usual = {"org": "demo", "name": None, "webhook_url": None, "port": 0, "replace": False}
    task = asyncio.create_task(
        Setup(github.web_url, said.append).create(browse=opened.set_result, **usual | options)
    )
    await asyncio.wait([task, opened], return_when=asyncio.FIRST_COMPLETED)
    try:
        async with aiohttp.ClientSession() as browser:
            page = await (await browser.get(opened.result())).text()
            action, manifest = (
                html.unescape(re.search(f'{name}="(.*?)"', page)[1]) for name in ("action", "value")
            )
            form = {"manifest": manifest, "name": json.loads(manifest)["name"]}
            reply = await browser.post(action, data=form, allow_redirects=False)
            assert reply.status == 302, await reply.text()
            yield browser, URL(reply.headers["Location"]), said
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_a_new_app_with_a_webhook_has_all_that_doctor_wants(folder, github, repo):
    github.world.traffic = []
    async with creating(github, webhook_url=HOOK) as (browser, back, said):
        assert (await browser.get(back.update_query(state="guess"))).status == 403
        assert (await browser.get(back.update_query(code="mistyped"))).status == 502
        assert list(folder.iterdir()) == []
        await browser.get(back, allow_redirects=False)
    github.install(repo)

    settings = load_settings()
    assert github.world.app.slug == "trunkline-demo" and github.webhooks.url == HOOK
    assert settings.secret().decode() == github.webhooks.secret
    assert {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()} == {
        "trunkline.env": 0o600,
        "trunkline.pem": 0o600,
    }
    output = "\n".join(said)
    assert settings.dashboard_token.get_secret_value() in output
    assert github.webhooks.secret not in output and "@trunkline-demo merge" in output
    findings = await examine()
    assert {each.check for each in findings if each.level != "ok"} == {"checks", "deliveries"}
    assert checker.problems(github.traffic) == []


async def test_a_failed_save_loses_nothing_and_a_taken_name_is_avoided(folder, github):
    github.add_app("trunkline-demo")
    async with creating(github) as (browser, back, _):
        (folder / "trunkline.pem").mkdir()
        assert "Reload" in await (await browser.get(back)).text()
        (folder / "trunkline.pem").rmdir()
        assert (await browser.get(back, allow_redirects=False)).status == 302

    assert re.fullmatch(r"trunkline-demo-\w{6}", github.world.app.slug)
    assert load_settings().app_id == github.world.app.id
    assert github.webhooks.url is None and len(load_settings().secret()) == 64


async def test_an_existing_app_is_verified_and_never_overwritten(
    folder, github, trunkline, monkeypatch
):
    key, app_id = github.bot_env(1)["TRUNKLINE_PRIVATE_KEY_FILE"], github.world.app.id
    file = folder / "trunkline.env"
    file.write_bytes("\ufeff# Ours\r\nTRUNKLINE_PORT=9000\r\nTRUNKLINE_APP_ID=".encode())

    refused = await trunkline("setup", "--app-id", app_id + 1, "--key", key)
    assert "refuses this key" in str(refused.exception) and list(folder.iterdir()) == [file]

    taken = await trunkline("setup", "--app-id", app_id, "--key", key)
    assert "Enter the new TRUNKLINE_WEBHOOK_SECRET" in taken.output
    assert file.read_text().startswith("# Ours\nTRUNKLINE_PORT=9000\n")
    before, old_key = file.read_text(), (folder / "trunkline.pem").read_text()

    again = await trunkline("setup", "--no-browser")
    assert "--replace" in str(again.exception) and file.read_text() == before

    async with creating(github, replace=True) as (browser, back, _):
        await browser.get(back, allow_redirects=False)
    assert (folder / "trunkline.env.2.bak").read_text() == before
    assert (folder / "trunkline.pem.1.bak").read_text() == old_key
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}

    # The files can be moved together, and used from anywhere.
    moved = folder.rename(folder.with_name("moved"))
    monkeypatch.chdir(moved.parent)
    monkeypatch.setenv("TRUNKLINE_SETTINGS", str(moved / "trunkline.env"))
    settings = load_settings()
    assert settings.credentials() == (github.world.app.id, auth.app_key_pem(1).encode())
    assert (settings.port, settings.data_dir) == (9000, moved / "trunkline-data")


@pytest.mark.parametrize(
    "arguments",
    [["--org", "a/b"], ["--name", "n" * 35], ["--webhook-url", "ftp://x"], ["--app-id", "1"]],
)
async def test_a_bad_option_is_named(trunkline, arguments):
    result = await trunkline("setup", "--no-browser", *arguments)
    assert result.exit_code == 2 and arguments[0] in re.sub(r"\x1b\[.*?m", "", result.output)


def test_the_manual_explains_each_permission_and_lists_each_event(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/operating.md").read_text()
    assert [it for it in PERMISSIONS if f"| {it.title} | {it.level} |" not in manual] == []
    assert [event for event in EVENTS if f"`{event}`" not in manual] == []
