import asyncio
import os
from dataclasses import dataclass

import aiohttp
import jwt
import pytest

from bot.sandbox import Sandbox, auth


@dataclass
class Clock:
    now: float = 1_800_000_000

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def github(tmp_path, clock):
    async with Sandbox(tmp_path / "github", clock) as sandbox:
        yield sandbox


@pytest.fixture
def repo(github):
    return github.people


class AppClient:
    """Calls the sandbox over HTTP, as the App's installation unless given another token."""

    def __init__(self, github, session, clock):
        self.github, self.session, self.clock, self.token = github, session, clock, None

    def jwt(self, issued=-60, expires=540):
        now = int(self.clock())
        claims = {"iss": str(self.github.world.app.id), "iat": now + issued, "exp": now + expires}
        return jwt.encode(claims, auth.app_key(), "RS256")

    async def sign_in(self, **body):
        path = f"/app/installations/{self.github.installation().id}/access_tokens"
        reply = await self("POST", path, body, token=self.jwt())
        self.token = reply.data.get("token")
        return reply

    async def __call__(self, method, path, body=None, token=None, **headers):
        if not path.startswith("http"):
            path = self.github.api_url + (path if path[0] == "/" else f"/repos/demo/app/{path}")
        headers["Authorization"] = f"Bearer {token or self.token}"
        request = self.session.request(
            method, path, json=body, headers=headers, allow_redirects=False
        )
        async with request as reply:
            reply.data = await (reply.json() if "json" in reply.content_type else reply.text())
            return reply

    async def graphql(self, query, **variables):
        url = self.github.web_url + "/api/graphql"
        return (await self("POST", url, {"query": query, "variables": variables})).data


@pytest.fixture
async def app(github, clock):
    async with aiohttp.ClientSession() as session:
        client = AppClient(github, session, clock)
        await client.sign_in()
        yield client


class Clone:
    def __init__(self, github, folder):
        self.github, self.folder = github, folder

    def url(self, token, name="demo/app"):
        return self.github.web_url.replace("://", f"://x-access-token:{token}@") + f"/{name}.git"

    async def __call__(self, *args, fails=False):
        env = {"PATH": os.environ["PATH"], "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
        process = await asyncio.create_subprocess_exec(
            *("git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", *args),
            cwd=self.folder,
            env=env,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said = (await process.communicate())[0].decode().strip()
        assert bool(process.returncode) == fails, said
        return said

    async def commit(self, name, data=b"text\n"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)
        await self("add", "-A")
        await self("commit", "-qm", f"Add {name}")


@pytest.fixture
async def git(github, tmp_path):
    """Real git, in the maintainer's clone."""
    clone = Clone(github, tmp_path / "clone")
    clone.folder.mkdir()
    await clone("clone", "-q", "--template=", clone.url(github.tokens["maintainer"]), ".")
    return clone
