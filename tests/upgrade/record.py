"""Records what a release writes in each story: `python -m tests.upgrade.record COMMIT`.

It needs the git history and uv. The release runs in a process of its own against the sandbox.
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from sqlalchemy import MetaData, create_engine, select

from bot.sandbox import Sandbox, free_port
from bot.sandbox.smart_http import Push
from tests.harness import Bot, Clock, Team
from tests.upgrade import stories
from tests.upgrade.recordings import FOLDER, identifiers, whole_words


def install(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run(["uv", "sync", "-q", "--locked", "--no-dev"], cwd=folder, check=True)


class Release(Bot):
    """The bot that is installed in `folder`. `turns` gathers its writes, if the sandbox records."""

    def __init__(self, github, clock, folder, **settings):
        super().__init__(github, clock, **settings)
        self._folder, self.turns = folder, []

    async def start(self):
        settings = {f"TRUNKLINE_{name.upper()}": text for name, text in self.overrides.items()}
        self._process = await asyncio.create_subprocess_exec(
            Path(self._folder, ".venv/bin/python"),
            Path(__file__).with_name("serve.py"),
            str(self.clock.now),
            cwd=self._folder,
            env={"PATH": os.environ["PATH"]} | self.github.bot_env(free_port()) | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert await self._process.stdout.readline(), "the release did not start"

    async def kill(self):
        self._process.kill()
        await self._process.wait()

    async def settle(self):
        self.turns.append([])
        with patch.object(Push, "receive", self._noting_pushes(Push.receive)):
            while await self._turn() or self.github.busy:
                pass
        self._note_requests()

    async def _turn(self):
        self._process.stdin.write(f"{self.clock.now}\n".encode())
        await self.github.drained()
        first = await self._process.stdout.readline()
        self._process.stdin.write(f"{self.clock.now}\n".encode())
        return (first + await self._process.stdout.readline()).strip()

    def _note_requests(self):
        traffic, login = self.github.world.traffic or [], self.github.world.app.bot.login
        for it in traffic:
            is_write = it.get("method", "GET") != "GET" and it["path"].startswith("/repos/")
            if it["by"] == login and is_write and it["status"] < 300:
                body = json.loads(it["request"] or "null")
                self.turns[-1].append({"method": it["method"], "path": it["path"], "body": body})
        traffic.clear()

    def _noting_pushes(self, receive):
        def noting(push, *arguments):
            self._note_requests()
            answer, git = receive(push, *arguments), push.repo.git
            for move in push.moves:
                write = {"branch": move.ref.removeprefix("refs/heads/")}
                if move.ref in push.repo.refs:
                    commit = git.commit(move.new)
                    write |= {"files": git.files(move.new), "parents": commit.parents}
                    write |= {"message": commit.message}
                self.turns[-1].append(write)
            return answer

        return noting


def dump(path):
    """The revision, and the rows without their nulls. Webhooks that were acted on are left out."""
    engine, schema = create_engine(f"sqlite:///{path}"), MetaData()
    schema.reflect(engine)
    with engine.connect() as connection:
        rows = {
            name: [
                {column: value for column, value in row.items() if value is not None}
                for row in connection.execute(select(table)).mappings()
            ]
            for name, table in schema.tables.items()
        }
    engine.dispose()
    assert {row["state"] for row in rows.pop("deliveries")} == {"done"}
    (version,) = rows.pop("alembic_version")
    return {"revision": version["version_num"], "rows": {n: it for n, it in rows.items() if it}}


async def record(name, installed):
    clock = Clock()
    clock.now = stories.START
    with TemporaryDirectory() as folder:
        async with Sandbox(Path(folder), clock, record=True) as github:
            release = Release(github, clock, installed)
            await stories.begin(Team(github.people, release), name)
            found = dump(github.folder / "bot/trunkline.sqlite") | {"turns": release.turns}
            known = identifiers(github)
    used = set(whole_words(known.values()).findall(json.dumps(found)))
    return found | {"identifiers": {name: it for name, it in known.items() if it in used}}


def layout(value, depth=0):
    """JSON with a line for each row and each write."""
    if depth == 4 or not value or not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, list):
        return "[" + ",\n".join(layout(item, depth + 1) for item in value) + "]"
    items = (f"{json.dumps(key)}: {layout(item, depth + 1)}" for key, item in value.items())
    return "{" + ",\n".join(items) + "}"


if __name__ == "__main__":
    with TemporaryDirectory() as installed:
        install(sys.argv[1], installed)
        recordings = {name: asyncio.run(record(name, installed)) for name in stories.STORIES}
    (FOLDER / f"{sys.argv[1]}.json").write_text(layout(recordings) + "\n")
