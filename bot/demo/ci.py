"""A small CI: it checks out a job's commit and runs the workflow's Python steps."""

from __future__ import annotations

import asyncio
import os
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.sandbox import Job


class SmallCI:
    def __init__(self) -> None:
        self.free = asyncio.Event()  # while it is clear, jobs wait for a runner
        self.free.set()

    async def run(self, job: Job) -> tuple[str, str]:
        await self.free.wait()
        log = ""
        with TemporaryDirectory(prefix="trunkline-job-") as checkout:
            for name, text in job.files.items():
                path = Path(checkout, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
            for step in job.settings["steps"]:
                if "run" in step:
                    env = {name: job.render(text) for name, text in step.get("env", {}).items()}
                    passed, output = await _python(shlex.split(step["run"])[1:], checkout, env)
                    log += output
                    if not passed:
                        return "failure", log
        return "success", log


async def _python(arguments: list[str], folder: str, env: dict[str, str]) -> tuple[bool, str]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", "-B", *arguments),
        cwd=folder,
        env=os.environ | env,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,  # or Ctrl-C would show as a failed test
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return process.returncode == 0, output.decode(errors="replace")
