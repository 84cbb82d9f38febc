"""A running sandbox, and what its operator can do."""

import asyncio
import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from aiohttp import web

from bot.sandbox import auth, events, lifecycle
from bot.sandbox.ci.runner import Runner
from bot.sandbox.errors import found
from bot.sandbox.model import COPILOT, Account, Actor, App, Installation, Json
from bot.sandbox.people import Files, People, PullRequest
from bot.sandbox.server import Server
from bot.sandbox.world import World

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


class Sandbox:
    """Use as `async with Sandbox(folder) as github:`. It starts with the repository `demo/app`."""

    def __init__(
        self,
        folder: Path,
        clock: Callable[[], float] = time.time,
        *,
        slug: str = "trunkline",
        record: bool = False,
    ) -> None:
        self.folder = folder.resolve()
        self.world = world = World(self.folder / "git", clock, slug)
        self.ci = world.ci = Runner(world)
        self.webhooks, self.faults, self.requests = world.webhooks, world.faults, world.requests
        self.tokens: dict[str, str] = {}
        self._socket = socket.create_server((LOOPBACK, 0))
        self.web_url = world.web_url = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}"
        self.api_url = world.api_url
        self._gh_folder: TemporaryDirectory[str] | None = None
        world.traffic = [] if record else None
        for login in "admin", "maintainer", "reviewer", "outsider":
            self.add_user(login)
        world.app.owner.members[self.account("admin")] = "admin"  # and so sees the private Apps
        self.people = self.add_repo("demo/app")
        self.tokens["ci"] = self._app_token(world.ci_app)

    async def __aenter__(self) -> Self:
        server = web.Server(Server(self.world).handle, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=1)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()
        self._courier = asyncio.create_task(self.webhooks.run())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.faults.clear()
        self._courier.cancel()
        await self._runner.cleanup()
        if self._gh_folder:
            self._gh_folder.cleanup()
        await self.ci.close()
        with suppress(asyncio.CancelledError):
            await self._courier

    @property
    def busy(self) -> bool:
        return bool(self.webhooks.pending) or self.ci.busy

    async def drained(self) -> None:
        """Wait until CI has done the work that it can, and every webhook has been answered."""
        await self.ci.idle()
        while self.busy:
            delivered = asyncio.create_task(self.webhooks.drained())
            try:
                await asyncio.wait([delivered, self._courier], return_when=asyncio.FIRST_COMPLETED)
            finally:
                delivered.cancel()
            if self._courier.done():
                self._courier.result()  # raises what stopped it
            await self.ci.idle()

    @property
    def traffic(self) -> list[Json]:
        """Requests with their replies, if `record` was set, and all webhooks."""
        webhooks = [{"event": it.event, "payload": it.payload} for it in self.webhooks.log]
        return [*(self.world.traffic or ()), *webhooks]

    def bot_env(self, port: int) -> dict[str, str]:
        """The settings of a bot that listens on this port. Webhooks go there from now on."""
        key_file = self.folder / "app-key.pem"
        key_file.touch(0o600)
        key_file.write_text(auth.app_key_pem(self.world.key_number))
        self.webhooks.url = f"http://{LOOPBACK}:{port}/webhook"
        return {
            "TRUNKLINE_APP_ID": str(self.world.app.id),
            "TRUNKLINE_PRIVATE_KEY_FILE": str(key_file),
            "TRUNKLINE_WEBHOOK_SECRET": self.webhooks.secret,
            "TRUNKLINE_API_URL": self.api_url,
            "TRUNKLINE_WEB_URL": self.web_url,
            "TRUNKLINE_HOST": LOOPBACK,
            "TRUNKLINE_PORT": str(port),
            "TRUNKLINE_DATA_DIR": str(self.folder / "bot"),
            "TRUNKLINE_WRITES_PER_MINUTE": "0",
            "TRUNKLINE_WRITES_PER_HOUR": "0",
        }

    async def client_envs(self) -> dict[str, dict[str, str]]:
        """For each person, an environment in which `gh` and git act on the sandbox as them.

        `gh` wants HTTPS on port 443, unless its config names a Unix socket. Then that is all that
        it can reach.
        """
        if not self._gh_folder:
            self._gh_folder = TemporaryDirectory(prefix="gh-")  # a socket's path must be short
            path = Path(self._gh_folder.name, "socket")
            await web.UnixSite(self._runner, path).start()
            path.with_name("config.yml").write_text(f"http_unix_socket: {json.dumps(str(path))}\n")
        people = (it for login in self.tokens if (it := self.world.account(login)))
        return {it.login: self._client_env(it, self._gh_folder.name) for it in people}

    def _client_env(self, user: Account, gh_folder: str) -> dict[str, str]:
        token = self.tokens[user.login]
        git = {
            "user.name": user.login,
            "user.email": user.email,
            f"http.{self.web_url}/.extraHeader": f"Authorization: token {token}",
            f"url.{self.web_url}/.insteadOf": f"https://{LOOPBACK}/",
        }
        return {
            "GH_CONFIG_DIR": gh_folder,
            "GH_HOST": LOOPBACK,
            "GH_ENTERPRISE_TOKEN": token,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GIT_CONFIG_COUNT": str(len(git)),
            **{f"GIT_CONFIG_KEY_{n}": key for n, key in enumerate(git)},
            **{f"GIT_CONFIG_VALUE_{n}": value for n, value in enumerate(git.values())},
        }

    def account(self, login: str) -> Account:
        return found(self.world.account(login), f"No account is named {login}")

    def add_user(self, login: str, role: str | None = None) -> Account:
        """A person with a token and, optionally, a role in `demo/app`."""
        user = self.world.add_account(login)
        self.tokens[login] = self.world.add_token(Actor(user))
        if role:
            self.people.repo.grants[user] = role
        return user

    def rename_user(self, old: str, new: str) -> None:
        """A person or an organisation."""
        user = self.world.accounts[new.lower()] = self.world.accounts.pop(old.lower())
        user.login = new
        if old in self.tokens:
            self.tokens[new] = self.tokens.pop(old)
        self.world.repo_names |= {it.full_name.lower(): it for it in self.world.repos.values()}
        if installation := lifecycle.installation_on(self.world, self.world.app, user):
            events.account_renamed(self.world, installation, old)

    def delete_user(self, login: str) -> None:
        self.world.accounts.pop(login.lower()).deleted = True
        del self.tokens[login]

    def add_team(self, slug: str, *members: str, role: str | None = "write") -> None:
        """A team of `demo`, with this role in `demo/app`."""
        repo = self.people.repo
        team = self.world.add_team(repo.owner, slug)
        team.members = {self.account(login) for login in members}
        repo.owner.members = dict.fromkeys(team.members, "member") | repo.owner.members
        if role:
            repo.grants[team] = role

    def add_repo(self, full_name: str, *, private: bool = False, install: bool = True) -> People:
        """One like `demo/app`. A new owner is an organisation with its own installation."""
        world, (login, name) = self.world, full_name.split("/")
        if not (owner := world.account(login)):
            owner = world.add_account(login, "Organization")
            owner.members[self.account("admin")] = "admin"
        repo = lifecycle.create(world, owner, name, private, readme=True)
        for writer in map(self.account, ("maintainer", "reviewer")):
            repo.grants[writer] = "write"
            if owner.type == "Organization":
                owner.members.setdefault(writer, "member")
        # One `ci` token serves every repository, so all of them join its first installation.
        if reporting := next(
            (it for it in world.installations.values() if it.app is world.ci_app), None
        ):
            reporting.repos.append(repo)
        else:
            lifecycle.install(world, world.ci_app, repo)
        if install:
            lifecycle.install(world, world.app, repo)
        return People(world, self.tokens, repo)

    def add_app(self, slug: str, *, public: bool = False, **permissions: str) -> App:
        """Another App on `demo/app`, such as a dependency bot. It acts as `SLUG[bot]`."""
        app = self.world.add_app(slug, self.world.app.owner, permissions | {"metadata": "read"})
        lifecycle.install(self.world, app, self.people.repo)
        app.public, self.tokens[app.bot.login] = public, self._app_token(app)
        return app

    def ask_copilot(self, files: Files, *, by: str | None, **fields: Any) -> PullRequest:
        """A pull request that Copilot opens for a person, or else for nobody in particular."""
        if COPILOT not in self.world.apps:
            self.add_app(COPILOT, public=True, contents="write", pull_requests="write")
        pr = self.people.open_pr(files, by=f"{COPILOT}[bot]", **fields)
        pr.pull.requester = self.account(by) if by else None
        return pr

    def _app_token(self, app: App) -> str:
        installation = self.world.installation(app, self.people.repo)
        return self.world.add_token(Actor(app.bot, app, installation, app.permissions))

    def installation(self, owner: str = "demo") -> Installation:
        return found(lifecycle.installation_on(self.world, self.world.app, self.account(owner)))

    def install(self, people: People) -> None:
        lifecycle.install(self.world, self.world.app, people.repo)

    def uninstall(self, people: People) -> None:
        """Take one repository away from the App."""
        lifecycle.uninstall(self.world, self.world.app, people.repo)

    def delete_installation(self, owner: str = "demo") -> None:
        installation = self.world.installations.pop(self.installation(owner).id)
        self.expire_tokens(owner=installation.account)
        events.installation(self.world, installation, "installation", "deleted")

    def suspend(self, suspended: bool = True, owner: str = "demo") -> None:
        installation = self.installation(owner)
        installation.suspended_at = self.world.now() if suspended else None
        action = "suspend" if suspended else "unsuspend"
        events.installation(self.world, installation, "installation", action)

    def set_permissions(self, **levels: str | None) -> None:
        """Change the App's permissions; None removes one. Its tokens expire."""
        world = self.world
        merged = {**world.app.permissions, **levels}
        world.app.permissions = {name: level for name, level in merged.items() if level}
        self.expire_tokens()
        for installation in world.installations.values():
            if installation.app is world.app:
                installation.permissions = dict(world.app.permissions)
                events.installation(world, installation, "installation", "new_permissions_accepted")

    def expire_tokens(self, owner: Account | None = None) -> None:
        for actor in self.world.tokens.values():
            installation = actor.installation
            if (
                installation
                and actor.app is self.world.app
                and owner in (None, installation.account)
            ):
                actor.expires_at = 0
