"""An operator steers the real bot from the terminal."""

import asyncio

import pytest

from tests.harness import progress


def listed(repositories):
    return [
        (entry["number"], entry["state"])
        for repository in repositories
        for queue in repository["queues"]
        for entry in queue["entries"]
    ]


async def test_a_cancel_given_while_the_server_is_down_wins_over_a_green_run(team, bot, cli):
    kept, dropped = [await team.queued_pr({name: "x"}) for name in ("kept", "dropped")]
    await bot.wait(5)
    await bot.kill()
    team.report()

    url = f"https://github.com/Demo/App/pull/{dropped.number}/files#diff-1"
    assert await cli("cancel", url) == f"Cancelling demo/app#{dropped.number}.\n"
    assert (dropped.number, "cancelling") in listed(await cli.json("queue"))
    team.clock.now += 120
    screen = await cli("queue")
    assert f"Not acted on yet: cancel of #{dropped.number} by olga" in screen
    assert "Work has been due for 2 minutes. Is `trunkline serve` running?" in screen

    await bot.restart()
    await team.run_ci()

    assert "kept" in team.repo.files("main") and "dropped" not in team.repo.files("main")
    assert "**Cancelled** by `olga (CLI)`" in progress(dropped)
    assert await cli("queue") == "demo/app\nNothing is queued.\n"
    shown = await cli("show", f"demo/app#{dropped.number}", "--exit-status", status=1)
    assert "cancelled: Cancelled by olga (CLI)." in shown
    assert "landed: Landed as" in await cli("show", f"demo/app#{kept.number}", "--exit-status")
    assert "has landed already" in await cli("cancel", f"demo/app#{kept.number}", status=1)


async def test_a_pause_before_the_first_merge_holds_it_until_every_pause_is_over(team, bot, cli):
    assert await cli("pause", "demo/app", "--reason", "release day") == "Paused demo/app.\n"
    await cli("pause", "demo/app", "--reason", "disk full", "--branch", "main", "--until", "2h")
    pr = await team.queued_pr({"a": "x"})
    await team.run_ci()

    assert "The queue is paused" in progress(pr)
    shown = await cli("show", f"demo/app#{pr.number}", "--exit-status", status=8)
    assert "Paused by olga (every branch): release day" in shown

    assert "to lift it: trunkline resume demo/app --branch main" in await cli("resume", "demo/app")
    assert "disk full" in await cli("resume", "demo/app", status=1)
    await team.run_ci()
    assert "a" not in team.repo.files("main")

    await bot.wait(2 * 3600)
    await team.run_ci()
    assert "a" in team.repo.files("main")
    assert await cli("resume", "demo/app") == "demo/app is not paused.\n"
    trail = await cli.json("audit", "demo/app")
    by_olga = [event["action"] for event in trail if event["actor"] == "olga (CLI)"]
    assert by_olga == ["resumed", "paused", "paused"]
    assert "check its spelling" in await cli("pause", "demo/app", "--reason", "x", "-b", "mian")


async def test_merge_has_the_rights_of_the_login_and_audits_the_system_user(
    team, bot, cli, credentials
):
    pr = team.green_pr({"a": "x"})
    name = f"demo/app#{pr.number}"
    assert "not queued: No merge command" in await cli("show", name)
    assert "no user 'nobody'" in await cli("merge", name, "--as", "nobody", status=1)

    silence = await cli("merge", name, "--as", "outsider", "--sha", pr.head, "--wait", 1, status=8)
    assert "No verdict yet" in silence and (await cli.json("show", name))["state"] == "pending"
    await bot.wait(10)
    assert (await cli.json("show", name))["state"] == "refused"

    async def with_the_server_up(*options, status):
        order = asyncio.create_task(cli("merge", name, "--wait", 100, *options, status=status))
        while not (await asyncio.wait([order], timeout=0.05))[0]:
            await bot.settle()
        return order.result()

    refusal = await with_the_server_up("--as", "maintainer", "--sha", "0" * 40, status=1)
    assert "was refused" in refusal and pr.head[:7] in refusal
    assert (await cli.json("show", name))["state"] == "refused"
    await bot.wait(10)

    options = "--as", "@Maintainer", "--sha", pr.head[:10].upper(), "-g"
    assert f"Accepted {name} as maintainer." in await with_the_server_up(*options, status=0)
    await team.run_ci()

    assert "a" in team.repo.files("main")
    assert [(event["actor"], event["action"]) for event in await cli.json("audit", name)] == [
        ("maintainer", "landed"),
        ("olga (CLI) as maintainer", "merge accepted"),
        ("olga (CLI) as maintainer", "merge refused"),
        ("olga (CLI) as outsider", "merge refused"),
    ]


@pytest.mark.long
async def test_priority_reorders_the_queue_and_changes_nothing_else(team, bot, cli):
    await cli("pause", "demo/app", "--reason", "sorting")
    first, second = team.green_pr({"a": "x"}), team.green_pr({"b": "x"})
    await team.merge(first, second, options="-g")

    for level, order in (5, [second, first]), (-1, [first, second]), (0, [first, second]):
        await bot.wait(5)
        await cli("priority", f"demo/app#{second.number}", level)
        await bot.settle()
        assert listed(await cli.json("queue")) == [(pr.number, "queued") for pr in order]
        entry = (await cli.json("show", f"demo/app#{second.number}"))["entry"]
        assert (entry["priority"], entry["commander"]) == (level, "maintainer")

    assert "is not queued" in await cli("priority", "demo/app#99", 1, status=1)
