"""A person's terminal, in which `gh` and git can reach nothing but the sandbox."""

import asyncio
import os
import shutil

import pytest


def require_gh():
    if not shutil.which("gh"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("gh is missing: apt-get install gh")


class Terminal:
    def __init__(self, envs, home):
        self.envs, self.home, self.folder = envs, home, home

    @classmethod
    async def in_a_clone(cls, github, home):
        require_gh()
        home.mkdir()
        terminal = cls(await github.client_envs(), home)
        await terminal("gh repo clone demo/app")
        terminal.folder = home / "app"
        return terminal

    async def __call__(self, script, by="maintainer", status=0):
        own = {"PATH": os.environ["PATH"], "HOME": str(self.home), "GIT_CONFIG_NOSYSTEM": "1"}
        process = await asyncio.create_subprocess_exec(
            *("sh", "-ec", script),
            cwd=self.folder,
            env=own | self.envs[by],
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said = (await process.communicate())[0].decode()
        assert process.returncode == status, said
        return said

    async def push(self, branch):
        await self(
            f"git switch -qc {branch} origin/main; echo 1 > {branch}.txt; git add .;"
            f"git commit -qm 'Add {branch}'; git push -qu origin {branch}"
        )
