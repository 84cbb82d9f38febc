"""A newcomer's first merge, with GitHub's own command-line client."""

import asyncio
import os
import re
import sys
from pathlib import Path

import pytest

from tests.harness import reviews
from tests.sandbox.gh import Terminal, require_gh


async def test_gh_lands_a_pr_through_the_bot(team, repo, github, bot, tmp_path):
    repo.ruleset(reviews())
    run = await Terminal.in_a_clone(github, tmp_path / "home")
    await run.push("feature")
    await run("gh pr create --fill")
    repo.check(repo.sha("feature"))
    await run("gh pr review --approve", by="reviewer")
    await bot.wait(6)
    await run("gh pr comment --body '@trunkline merge'")
    await bot.settle()
    assert "state:\tMERGED" in await run("gh pr view")
    assert "feature.txt" in repo.files()


@pytest.mark.long
async def test_the_steps_that_the_sandbox_prints_work_as_they_are(tmp_path):
    require_gh()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    where = {"cwd": tmp_path, "env": {"PATH": path, "HOME": str(tmp_path)}}
    start, pipe = asyncio.create_subprocess_exec, asyncio.subprocess.PIPE
    running = [await start("trunkline", "sandbox", "--dir", "a site", "--ci", stdout=pipe, **where)]
    try:
        guide = await running[0].stdout.readuntil(b"gh pr view --comments")
        serve, *steps = re.findall(r"^    (.+)", guide.decode(), re.MULTILINE)
        running.append(
            await start(
                "sh", "-c", serve.replace("&& ", "&& exec "), stderr=pipe, stdout=pipe, **where
            )
        )
        while "listening" not in (line := (await running[1].stderr.readline()).decode()):
            assert line
        run = Terminal({"maintainer": {"PATH": path}}, tmp_path)
        await run("\n".join(steps))
        while "MERGED" not in (said := await run(f"{steps[0]}; cd app; gh pr view; gh pr view -c")):
            assert "Merge failed" not in said, said
            await asyncio.sleep(0.5)
    finally:
        for process in reversed(running):
            process.terminate()
            await process.communicate()
