"""An operator finds out what the bot did, and why a PR waits."""

import asyncio
import json
import signal
import sys

import pytest
from sqlalchemy import update

from bot.cli.connection import load_history
from bot.errors import UserError
from bot.store import reports, timeline
from bot.store.stats import stats
from bot.store.tables import Delivery, Repo, Request
from tests.harness import CONFIG

TITLE = "[red]<b>x</b>[/] :smile: *a* \x1b]0;owned\x07\x1b[2J\x9b\u202e"
AS_TEXT = "[red]<b>x</b>[/] :smile: *a* \ufffd]0;owned\ufffd\ufffd[2J\ufffd\ufffd"


async def test_one_command_says_why_a_pr_waits_and_titles_stay_text(team, bot, cli):
    running = await team.queued_pr({"a": "x"}, title=TITLE)
    slow = team.repo.open_pr({"b": "x"})
    await team.merge(slow)
    await bot.wait(5)

    screen = await cli("queue")
    rows = {row.split()[1]: row for row in screen.splitlines() if " maintainer " in row}
    assert "testing" in rows[f"#{running.number}"] and AS_TEXT in rows[f"#{running.number}"]
    assert "checking" in rows[f"#{slow.number}"] and "test" in rows[f"#{slow.number}"]
    assert team.candidates()[0][:7] in screen and "`" not in screen
    assert (await cli.json("show", f"demo/app#{running.number}"))["entry"]["title"] == TITLE

    await cli("pause", "demo/app", "--reason", TITLE)
    await team.say(slow, "@trunkline status")
    async with bot.session() as db:
        await db.execute(update(Repo).values(trouble="GitHub answered 502"))
        await db.execute(update(Request).where(Request.id == 3).values(outcome="set aside"))
        lost = update(Delivery).where(Delivery.event == "issue_comment")
        await db.execute(lost.values(state="set aside", error="unreadable"))
        await db.commit()

    for command in ["queue"], ["show", f"demo/app#{slow.number}"]:
        screen = await cli(*command)
        assert "Trouble: GitHub answered 502" in screen
        assert f"(every branch): {AS_TEXT}" in screen
        assert "issue_comment webhook (unreadable)" in screen
        assert f"status command on #{slow.number}" in screen
    for command in ["queue"], ["audit"], ["queue", "--json"], ["show", "demo/app#1"]:
        assert (await cli(*command)).replace("\n", "").isprintable()

    await cli("resume", "demo/app")
    team.configure("queue:\n  slot: 2\n")
    await bot.wait(5)
    screen = await cli("queue")
    assert "Held: " in screen and "queue.slot" in screen


async def test_history_and_stats_tell_what_happened_and_hide_private_repositories(team, bot, cli):
    with pytest.raises(UserError, match="Nothing has been queued"):
        await asyncio.to_thread(load_history, "demo/app", None)
    good = await team.queued_pr({"good": "x"})
    await bot.wait(300)
    await team.run_ci()
    bad = await team.queued_pr({"bad": "x"})
    await team.run_ci(lambda files: "bad" not in files)

    ended = await cli.json("history", "demo/app")
    outcomes = [(entry["number"], entry["state"]) for entry in ended]
    assert outcomes == [(bad.number, "failed"), (good.number, "landed")]
    assert f"{team.repo.log()[0].sha[:7]} on main" in await cli("history")
    assert len(await cli.json("history", "-L", 1)) == len(await cli.json("audit", "-L", 1)) == 1
    assert "test failed" in await cli("show", f"demo/app#{bad.number}")
    figures = await cli.json("stats")
    assert (figures["landed"], figures["failed"], figures["flaky"]) == (1, 1, [])
    assert figures["runs"] == len(team.tested)
    assert "median 5 minutes" in await cli("stats", "demo/app", "--days", 1)
    assert (await asyncio.to_thread(load_history, "demo/app", None)).run_minutes

    stranger, now = reports.Scope(private=False), team.clock.now
    async with bot.session() as db:
        one = await reports.find(db, stranger, "DEMO/app")
        assert len(await timeline.history(db, one, 10)) == 2
        await db.execute(update(Repo).values(private=True))
        assert await reports.find(db, stranger, "demo/app") is None
        for scope in stranger, one:
            assert await reports.repositories(db, scope, now) == []
            assert await timeline.history(db, scope, 10) == []
            assert await timeline.audit(db, scope, 10) == []
            hidden = await stats(db, scope, now, 7)
            assert (hidden.landed, hidden.failed, hidden.runs) == (0, 0, 0)


@pytest.mark.long
async def test_watch_prints_each_change_until_it_is_interrupted(bot, cli):
    # A suite that runs in the background ignores Ctrl-C, and so would its children.
    script = "import signal as s; s.signal(s.SIGINT, s.default_int_handler)\n"
    arguments = "-c", f"{script}from bot.cli.main import run; run()", "queue", "--watch", "--json"
    pipe = asyncio.subprocess.PIPE
    watch = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdout=pipe, stderr=pipe
    )
    try:
        (before,) = json.loads(await watch.stdout.readline())
        await cli("pause", "demo/app", "--reason", "lunch")
        (after,) = json.loads(await watch.stdout.readline())
    finally:
        watch.send_signal(signal.SIGINT)
        _, errors = await watch.communicate()

    assert (before["pauses"], after["pauses"][0]["reason"]) == ([], "lunch")
    assert (watch.returncode, errors) == (130, b"")


@pytest.mark.long
async def test_config_show_fills_in_the_defaults_or_names_the_fault(team, cli, credentials):
    shown = await cli.json("config", "show", "demo/app")
    assert (shown["checks"]["required"], shown["queue"]["slots"]) == (["test"], "auto")

    team.configure(await cli("config", "show", "demo/app"))
    assert await cli.json("config", "show", "demo/app") == shown

    team.configure("queue:\n  slot: 2\n")
    fault = await cli("config", "show", "demo/app", status=1)
    assert CONFIG in fault and "line 2" in fault
    assert "Did you mean demo/app?" in await cli("config", "show", "demo/ap", status=1)
