"""Plays back what an earlier release did: its writes to GitHub, and then its database."""

import json
import re
from pathlib import Path

from alembic import command
from sqlalchemy import MetaData, text

from bot.sandbox.git.objects import FILE
from bot.sandbox.model import Actor
from bot.store.migrate import alembic_config
from tests.harness import Bot

FOLDER = Path(__file__).with_name("releases")


def load(release):
    return json.loads((FOLDER / f"{release}.json").read_text())


def identifiers(github):
    """The ids and commits that differ from one sandbox to another, under names that do not."""
    world, repo = github.world, github.people.repo
    found = {"url": github.web_url, "repo": repo.id, "repo node": repo.node_id}
    found |= {"installation": github.installation().id}
    found |= {f"app {slug}": app.id for slug, app in world.apps.items()}
    found |= {f"user {login}": user.id for login, user in world.accounts.items()}
    found |= {f"pull {pull.number}": pull.node_id for pull in repo.pulls}
    found |= {f"comment {n}": it.id for n, it in enumerate(repo.comments.values())}
    for n, check in enumerate(repo.checks.values()):
        found |= {f"check {n}": check.id, f"suite {n}": check.suite.id}
    for n, move in enumerate(repo.activity):
        if set(move.after) != {"0"}:
            found |= {f"commit {n}": move.after, f"short commit {n}": move.after[:7]}
            found |= {f"tree {n}": repo.git.commit(move.after).tree}
    return {name: str(value) for name, value in found.items()}


def whole_words(words):
    return re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, words))})(?!\w)")


class Playback(Bot):
    """Stands in for the release. In each turn it makes the writes that the release made."""

    def __init__(self, github, clock, recording):
        super().__init__(github, clock)
        self._recording, self._turns = recording, iter(recording["turns"])
        app, installation = github.world.app, github.installation()
        actor = Actor(app.bot, app, installation, app.permissions)
        self._login = app.bot.login
        github.tokens[self._login] = github.world.add_token(actor)

    async def start(self):
        self.github.webhooks.drop()

    async def kill(self):
        assert next(self._turns, None) is None, "the story has changed since it was recorded"
        self.github.webhooks.log.clear()  # the release had them all

    async def settle(self):
        for write in next(self._turns):
            match self.translate(write):
                case {"method": method, "path": path, "body": body}:
                    self.github.people.api(self._login, method, path, body)
                case {"branch": branch, "files": files, "parents": parents, "message": message}:
                    self._push(branch, files, parents, message)
                case {"branch": branch}:
                    self.github.people.delete_branch(branch, by=self._login)

    def translate(self, value):
        """The value, with this sandbox's ids and commits in place of the recorded ones."""
        then, now = self._recording["identifiers"], identifiers(self.github)
        new = {then[name]: now[name] for name in then.keys() & now.keys()}
        return json.loads(whole_words(new).sub(lambda old: new[old[0]], json.dumps(value)))

    def _push(self, branch, files, parents, message):
        repo, world = self.github.people, self.github.world
        git, who = repo.repo.git, world.signature(world.app.bot)
        blobs = {path: (FILE, git.write("blob", data.encode())) for path, data in files.items()}
        commit = git.write_commit(git.edit_tree(None, blobs), parents, who, who, message)
        repo.push(branch, commit, by=self._login)


def restore(connection, revision, rows):
    """Make the tables of that revision, and fill them."""
    command.upgrade(alembic_config(connection), revision)
    schema = MetaData()
    schema.reflect(connection)
    for name, found in rows.items():
        table = schema.tables[name]
        for row in found:
            connection.execute(table.insert(), dict.fromkeys(table.c.keys()) | row)
        if connection.dialect.name == "postgresql" and "id" in table.c:
            next_id = f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), max(id)) FROM {name}"
            connection.execute(text(next_id))
