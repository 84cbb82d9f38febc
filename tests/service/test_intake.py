"""What the webhook port refuses, and what an operator is told."""

import asyncio
import hmac
import json
import logging
import os
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import aiohttp
import pytest
import structlog
from sqlalchemy import event, select

from bot.github.app import GitHubApp
from bot.housekeeping.updates import subject_of
from bot.logs import configure_logs
from bot.sandbox import free_port
from bot.service.deliveries import BATCH
from bot.settings import SettingsError
from bot.store.inbox import Inbox
from bot.store.tables import Audit, Delivery
from bot.web.webhook import MAX_BYTES


async def deliver(github, body, name="push", guid="one", secret=None, chunked=None):
    digest = hmac.digest((secret or github.webhooks.secret).encode(), body, "sha256").hex()
    headers = {
        "X-GitHub-Event": name,
        "X-GitHub-Delivery": guid,
        "X-Hub-Signature-256": f"sha256={digest}",
    }

    async def pieces():
        yield body

    data = pieces() if chunked else body
    async with aiohttp.request("POST", github.webhooks.url, data=data, headers=headers) as reply:
        return reply.status


async def guids(bot, state):
    async with bot.session() as db:
        return list(await db.scalars(select(Delivery.guid).where(Delivery.state == state)))


async def test_bad_deliveries_are_refused_and_spoil_no_good_one(github, bot):
    good = b'{"repository": {"id": 1}}'
    answers = await asyncio.gather(
        deliver(github, good.ljust(2_000_000), guid="good"),
        deliver(github, good, secret="wrong"),
        deliver(github, good.ljust(MAX_BYTES + 1), chunked=True),
        deliver(github, b'{"deep": ' + b"[" * 100_000),
        deliver(github, b'{"repository": {"id": %d}}' % 2**63),
        deliver(github, b'{"ref": "\xff"}'),
        deliver(github, good, guid="g" * 201),
    )
    assert answers == [202, 401, 413, 400, 400, 400, 400]

    reader, writer = await asyncio.open_connection("127.0.0.1", bot.server.port)
    writer.write(b"POST /webhook HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\n")
    assert b" 413 " in await reader.readline()
    writer.close()
    assert await guids(bot, "new") == ["good"]


async def test_a_full_disk_refuses_the_delivery_until_there_is_room(github, bot):
    def fill(connection, *_):
        connection.cursor().execute(f"PRAGMA max_page_count = {pages}")

    event.listen(bot.server.services.database.engine.sync_engine, "checkout", fill)
    body, pages = json.dumps({"ref": "x" * 50_000}).encode(), 1
    assert await deliver(github, body) == 503
    pages = 1_000_000
    assert await deliver(github, body) == 202
    assert await guids(bot, "new") == ["one"]


async def test_an_event_that_always_raises_is_set_aside(team, repo, github, bot, internal_errors):
    odd = {
        "action": "created",
        "repository": {"id": repo.repo.id},
        "issue": {"number": 1, "pull_request": {}},
        "comment": {"id": 1, "created_at": "last Tuesday"},
    }
    assert await deliver(github, json.dumps(odd).encode(), "issue_comment") == 202
    await team.queued_pr({"a.py": "1"})

    assert await guids(bot, "set aside") == ["one"]
    async with bot.session() as db:
        assert "webhook set aside" in list(await db.scalars(select(Audit.action)))
    internal_errors.clear()


async def test_an_event_that_breaks_a_chore_costs_no_other_its_chores(
    team, repo, github, bot, internal_errors, monkeypatch
):
    team.configure("chores: {welcome: Hello}")
    await bot.settle()
    first, second = (repo.open_pr({name: "1"}, by="outsider") for name in "ab")

    def choke(name, event):
        assert not event.pull_request or event.pull_request.number != first.number
        return subject_of(name, event)

    monkeypatch.setattr("bot.housekeeping.hooks.subject_of", choke)
    await bot.settle()
    assert (len(first.replies("Hello")), len(second.replies("Hello"))) == (0, 1)
    assert len(await guids(bot, "set aside")) == 1
    internal_errors.clear()


@pytest.mark.long
async def test_more_deliveries_than_a_batch_are_worked_off(repo, bot, clock):
    """Each database limits the values in a statement, so run it with `--postgres` too."""
    inbox = Inbox(bot.server.services.database)

    def status(number, repo_id):
        body = {"sha": f"{number:040}", "context": "test", "state": "success"}
        payload = json.dumps(body | {"updated_at": "2026-01-01T00:00:00Z"}).encode()
        return inbox.put(f"{repo_id} {number}", "status", repo_id, payload, clock())

    homes = repo.repo.id, 999_999
    await asyncio.gather(*(status(n, home) for n in range(BATCH + 1) for home in homes))
    await bot.settle()
    assert len(await guids(bot, "done")) == len(await guids(bot, "unserved")) == BATCH + 1


async def test_a_wrong_app_id_is_named(bot, clock):
    app = GitHubApp(bot.settings.model_copy(update={"app_id": 999_999}), clock)
    with pytest.raises(SettingsError, match=r"App 999999.*TRUNKLINE_APP_ID"):
        await app.check_credentials()
    app.transport.close()


def test_logs_hide_secrets_even_in_tracebacks_and_from_libraries(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logs(secrets=["open sesame"])
    token = "ghs_" + "hunter2" * 5
    try:
        raise ValueError(token)
    except ValueError:
        structlog.get_logger().exception("failed", pr=7, why="postgresql://bot:hunter2@db/bot")
        logging.getLogger("aiohttp").exception("open sesame")
    finally:
        structlog.reset_defaults()
    written = capsys.readouterr().err
    ours, theirs = map(json.loads, written.splitlines())
    assert (ours["pr"], ours["why"], theirs["event"]) == (7, "postgresql://***@db/bot", "***")
    assert "ValueError: ***" in theirs["exception"]
    assert "hunter2" not in written


@pytest.mark.long
async def test_a_server_that_is_told_to_stop_finishes_its_visit(github, repo, tmp_path):
    env = os.environ | github.bot_env(free_port())
    program = Path(sys.executable).with_name("trunkline")
    server = await asyncio.create_subprocess_exec(
        program, "serve", env=env, cwd=tmp_path, stderr=asyncio.subprocess.PIPE
    )

    async def logged(words):
        while words not in (line := json.loads(await server.stderr.readline()))["event"]:
            pass
        return line

    try:
        await logged("listening")
        pr, post = repo.open_pr({"a.py": "1"}), github.faults.hold("POST .*/comments")
        pr.comment("@trunkline help")
        line = await logged("webhook stored")
        assert (line["repo"], line["pr"]) == (repo.repo.id, pr.number)
        assert line["delivery"] in [delivery.guid for delivery in github.webhooks.log]
        await post.reached()
        server.send_signal(signal.SIGTERM)
        await logged("stopping")
        post.release()
        assert await server.wait() == 0
    finally:
        if server.returncode is None:
            server.kill()
    with closing(sqlite3.connect(tmp_path / "bot" / "trunkline.sqlite")) as db:
        assert db.execute("SELECT count(comment_id) FROM outbox").fetchone() == (1,)
