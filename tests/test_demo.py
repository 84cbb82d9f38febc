import asyncio
import io
import os
import re
import signal
import sys

import aiohttp
import pytest
from rich.console import Console

from bot.demo.stage import StoryBroke, open_stage
from bot.demo.story import play
from bot.sandbox import free_port
from tests.harness import PUSHED

# As installed for a user: the test tools cannot be imported.
TRUNKLINE = (
    "import sys; sys.modules.update(pytest=None, playwright=None, hypothesis=None);"
    "from bot.cli.main import run; run()"
)


async def start(folder, *options, **variables):
    (folder / "tmp").mkdir()
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", TRUNKLINE, "demo", *options),
        cwd=folder,
        env={"PATH": os.environ["PATH"], "COLUMNS": "100", "TMPDIR": folder / "tmp"} | variables,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )


async def test_the_demo_tells_its_story_whatever_the_user_has_set(tmp_path):
    nobody = f"127.0.0.1:{free_port()}"
    (tmp_path / "trunkline.env").write_text("TRUNKLINE_SWEEP_SECONDS=never\n")
    demo = await start(
        tmp_path,
        TRUNKLINE_DATABASE_URL=f"postgresql://{nobody}/real",
        trunkline_private_key="not a key",
        http_proxy=f"http://{nobody}",
        ALL_PROXY=f"http://{nobody}",
    )
    output, errors = await demo.communicate()

    assert (demo.returncode, errors) == (0, b"")
    told = re.sub(r"[\s│]+", " ", output.decode())
    story = [
        "comments on #1: @trunkline merge -g",
        "replies on #1: Merge started",
        "pushes to #1",
        PUSHED,
        "comments on #1: @trunkline merge -g",
        "merges #1",
        "test fails on main",
        "AttributeError: module 'cart' has no attribute 'total'",
        "Merge failed",
        "4 PRs landed",
        "feat: add discounts (#1)",
    ]
    assert re.search(".*".join(map(re.escape, story)), told), told
    for number, commit in re.findall(r"merges #(\d+) as (\w+)", told):
        assert re.search(rf"The log of main.*{commit} [^#]+\(#{number}\)", told)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["tmp", "trunkline.env"]


@pytest.mark.long
async def test_the_demo_fails_if_the_story_does_not_hold(internal_errors):
    screen = io.StringIO()
    async with open_stage(Console(file=screen, width=100)) as stage:
        stage.repo.repo.grants[stage.github.account("reviewer")] = "read"
        with pytest.raises(StoryBroke, match="the bot accepts the command"):
            await play(stage)
    assert "Merge failed" in screen.getvalue()
    assert "merges" not in screen.getvalue().partition("1. A push")[2]


@pytest.mark.long
async def test_watch_keeps_a_queue_behind_the_dashboard_until_ctrl_c(tmp_path):
    demo = await start(tmp_path, "--watch")
    try:
        url = re.search(r"http://\S+", (await demo.stdout.readline()).decode())[0]
        async for line in demo.stdout:
            if b"Merge started" in line:
                break
        async with aiohttp.ClientSession() as client, client.get(url) as page:
            assert "feat: charge 105 cents for delivery" in await page.text()
    finally:
        demo.send_signal(signal.SIGINT)
        _, errors = await demo.communicate()
    assert (demo.returncode, errors) == (0, b"")
    assert not list((tmp_path / "tmp").iterdir())
