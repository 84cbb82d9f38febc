"""Everything that one sandbox holds. It changes only between awaits, so each request is atomic."""

import itertools
import secrets
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol, TypeVar

from bot.sandbox.faults import Faults
from bot.sandbox.git.history import History
from bot.sandbox.git.objects import Commit, Signature, init_bare
from bot.sandbox.model import (
    Account,
    Actor,
    App,
    CheckRun,
    Installation,
    Json,
    Move,
    Node,
    Pull,
    Repo,
    Team,
    WorkflowRun,
)
from bot.sandbox.webhooks import Webhooks

N = TypeVar("N", bound=Node)

APP_PERMISSIONS = {
    **dict.fromkeys(["metadata", "administration", "members", "statuses"], "read"),
    **dict.fromkeys(
        ["contents", "workflows", "pull_requests", "issues", "checks", "actions"], "write"
    ),
}
CI_PERMISSIONS = {
    **dict.fromkeys(["metadata", "contents", "actions"], "read"),
    **dict.fromkeys(["checks", "statuses", "pull_requests", "issues"], "write"),
}


def iso(time: float | None) -> str | None:
    if time is None:
        return None
    return datetime.fromtimestamp(int(time), UTC).isoformat().replace("+00:00", "Z")


class Ci(Protocol):
    """What events and routes ask of CI. `ci.runner.Runner` does it, and itself acts on a world."""

    def on_push(self, user: Account, move: Move, commits: list[Commit]) -> None: ...
    def on_pull(self, user: Account, pull: Pull, action: str, details: Json) -> None: ...
    def on_review(
        self, user: Account, pull: Pull, action: str, render: Callable[[], Json]
    ) -> None: ...
    def dispatch(self, user: Account, repo: Repo, branch: str, file: str, inputs: Json) -> bool: ...
    def start(self, run: WorkflowRun) -> None: ...
    def rerun(self, run: WorkflowRun, jobs: Iterable[CheckRun], user: Account) -> None: ...
    def cancel(self, run: WorkflowRun, force: bool = False) -> None: ...


class World:
    ci: Ci

    def __init__(self, folder: Path, clock: Callable[[], float], slug: str) -> None:
        self.folder = folder
        self.clock = clock
        self.started_at = self.now()
        self.web_url = ""
        self.enterprise_version: str | None = None  # set, it answers as an Enterprise Server does
        self.next_id = itertools.count(1001).__next__
        self.nodes: dict[str, Node] = {}
        self.accounts: dict[str, Account] = {}  # by lower-case login
        self.apps: dict[str, App] = {}
        self.installations: dict[int, Installation] = {}
        self.repos: dict[int, Repo] = {}
        self.repo_names: dict[str, Repo] = {}  # by lower-case full name, former names too
        self.tokens: dict[str, Actor] = {}
        self.downloads: dict[str, str] = {}
        self.subscriptions: set[str] | None = None  # the App's events; None is all of them
        self.conversions: dict[str, tuple[float, Json]] = {}  # by code: expiry and credentials
        self.key_number = 0  # each App made from a manifest has a key of its own
        self.requests: list[Json] = []
        self.traffic: list[Json] | None = None
        self.faults = Faults(clock)
        self.webhooks = Webhooks(clock)
        self.ghost = self.add_account("ghost")
        vendor = self.add_account("github", "Organization")
        self.app = self.add_app(slug, vendor, APP_PERMISSIONS)
        self.ci_app = self.add_app("ci", vendor, CI_PERMISSIONS)
        self.actions_app = self.add_app("github-actions", vendor, {"checks": "write"})
        self.actions_app.public = True

    @property
    def api_url(self) -> str:
        return self.web_url + "/api/v3"

    def now(self) -> int:
        return int(self.clock())

    def keep(self, node: N) -> N:
        """Make it reachable by its GraphQL id."""
        self.nodes[node.node_id] = node
        return node

    def account(self, login: str) -> Account | None:
        return self.accounts.get(login.lower())

    def add_account(self, login: str, kind: str = "User") -> Account:
        if self.account(login):
            raise ValueError(f"The login {login} is taken")
        account = self.accounts[login.lower()] = Account(self.next_id(), login, kind)
        return account

    def add_app(self, slug: str, owner: Account, permissions: dict[str, str]) -> App:
        bot = self.add_account(f"{slug}[bot]", "Bot")
        app = self.apps[slug] = App(self.next_id(), slug, owner, bot, dict(permissions))
        return app

    def add_team(self, org: Account, slug: str, parent: Team | None = None) -> Team:
        team = org.teams[slug.lower()] = Team(self.next_id(), org, slug.lower(), parent)
        return team

    def add_repo(self, owner: Account, name: str, parent: Repo | None = None) -> Repo:
        number, now = self.next_id(), self.now()
        folder = self.folder / f"{number}.git"
        init_bare(folder)
        git = parent.git if parent else History(folder)
        repo = Repo(
            number, owner=owner, name=name, folder=folder, git=git, created_at=now, pushed_at=now
        )
        repo.parent = parent
        self.repos[number] = self.repo_names[repo.full_name.lower()] = self.keep(repo)
        return repo

    def add_token(self, actor: Actor) -> str:
        token = f"ghp_{secrets.token_hex(18)}"
        if actor.app:
            parts = (secrets.token_urlsafe(size) for size in (27, 180, 64))
            token = f"ghs_{actor.app.id}_{'.'.join(parts)}"
        self.tokens[token] = actor
        return token

    def installation(self, app: App, repo: Repo) -> Installation | None:
        installed = self.installations.values()
        return next((each for each in installed if each.app is app and repo in each.repos), None)

    def network(self, repo: Repo) -> list[Repo]:
        return [other for other in self.repos.values() if other.git is repo.git]

    def labelled(self, repo: Repo, label: str) -> tuple[Repo | None, str]:
        """The repository and the branch that `branch` or `owner:branch` names."""
        owner, _, branch = label.rpartition(":")
        related = (each for each in self.network(repo) if each.owner is self.account(owner))
        return next(related, None) if owner else repo, branch

    def offer_download(self, text: str) -> str:
        """A URL that needs no token, like those of GitHub's log storage."""
        path = f"/downloads/{secrets.token_hex(16)}"
        self.downloads[path] = text
        return self.web_url + path

    def can_push(self, user: Account, repo: Repo) -> bool:
        app = self.apps.get(user.login.removesuffix("[bot]")) if user.type == "Bot" else None
        if app and (installation := self.installation(app, repo)):
            return installation.permissions.get("contents") == "write"
        return repo.lets(user, "write")

    def account_of(self, email: str) -> Account | None:
        return next((it for it in self.accounts.values() if it.has_address(email)), None)

    def signature(self, user: Account | None = None) -> Signature:
        """Of a person, or else of GitHub itself."""
        name, email = (user.login, user.email) if user else ("GitHub", "noreply@github.com")
        return Signature(name, email, self.now())
