"""A backup is restored as the manual says."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.store.databases import ask_server


async def restore(copy, location):
    if isinstance(location, Path):
        for file in location.parent.glob("trunkline.sqlite*"):
            file.unlink()
        shutil.copy(copy, location)
    else:
        for statement in "DROP SCHEMA public CASCADE", "CREATE SCHEMA public":
            await ask_server(statement, url=location)
        subprocess.run(["pg_restore", "--no-owner", "--dbname", location, copy], check=True)


@pytest.mark.long
async def test_a_restored_bot_goes_on_with_its_queue_and_lands_nothing_twice(team, bot, cli):
    early = await team.queued_pr({"early": "x"})
    late, dropped = (team.repo.open_pr({name: "x"}) for name in ("late", "dropped"))
    await team.merge(late, dropped)
    await cli("db", "backup", "copy")
    await team.run_ci()
    await team.say(dropped, "@trunkline cancel")
    assert early.state == "merged"

    await bot.kill()
    await restore("copy", bot.settings.database)
    assert await cli.json("history") == []
    for pr in late, dropped:
        team.repo.check(pr.head)
    await bot.restart()
    await bot.wait(60)
    await team.run_ci()

    assert (late.state, dropped.state) == ("merged", "open")
    assert sum(f"#{early.number}" in commit.subject for commit in team.repo.log()) == 1
    assert await cli("queue") == "demo/app\nNothing is queued.\n"
