"""The bot's long-lived parts, and the handle through which one step of work uses them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

import structlog
from cachetools import LRUCache
from sqlalchemy.ext.asyncio import AsyncSession

from bot.facts import App, Clock
from bot.git.mirror import Mirror
from bot.git.model import Identity
from bot.github.app import GitHubApp
from bot.github.client import RepositoryClient
from bot.github.errors import NameTaken
from bot.github.events import Event
from bot.settings import Settings
from bot.step.cache import Cache
from bot.store.database import Database
from bot.store.locks import Lock
from bot.store.tables import Audit, CommitChecks, Repo, Task

# Chores have a worker of their own, so that they can never delay a merge.
Lane = Literal["merge", "housekeeping"]
WARM_MIRRORS = 64
log = structlog.get_logger()


@dataclass
class Services:
    settings: Settings
    database: Database
    github: GitHubApp
    clock: Clock
    cache: Cache
    caught_up: set[int] = field(default_factory=set)  # repositories swept since this start
    _warm: LRUCache[int, Mirror] = field(default_factory=lambda: LRUCache(WARM_MIRRORS))
    _in_use: WeakValueDictionary[int, Mirror] = field(default_factory=WeakValueDictionary)

    def git_url(self, full_name: str) -> str:
        return f"{self.settings.web_url}/{full_name}.git"

    def mirror(self, repo: Repo) -> Mirror:
        """One object for each folder, since it holds that folder's locks."""
        mirror = self._in_use.get(repo.id)
        if mirror is None:
            path = mirror_path(self.settings, repo.id)
            mirror = Mirror(path, "", self.github.installation(repo.installation_id).token)
        mirror.url = self.git_url(repo.full_name)
        mirror.token = self.github.installation(repo.installation_id).token
        self._warm[repo.id] = self._in_use[repo.id] = mirror
        return mirror


@dataclass
class Cycle:
    """One pass over one repository, under its lock."""

    services: Services
    app: App
    repo_id: int
    lane: Lane
    lock: Lock
    began: int  # the cache's mark
    due_at: float | None = None
    commands_found: bool = False  # since pending ones were last listed
    accepted_command: bool = False
    has_failed: bool = False  # in some step that the cycle retries
    lasting_failure: str | None = None  # that a phase retries, for operators to see
    repo: Repo | None = None  # as the last step left it
    moved: bool = False  # the repository is not where the bot thought

    def wake_at(self, moment: float | None) -> None:
        if moment is not None and (self.due_at is None or moment < self.due_at):
            self.due_at = moment


class StepContext:
    """One step of a cycle. What it changes in `db` is kept only once it is recorded."""

    def __init__(self, cycle: Cycle, db: AsyncSession, repo: Repo) -> None:
        self.cycle = cycle
        self.services = cycle.services
        self.app = cycle.app
        self.db = db
        self.repo = repo
        self.checks: dict[str, CommitChecks] = {}  # the rows that this step has loaded, by commit
        self.now = self.services.clock
        self.wake_at = cycle.wake_at
        api = self.services.github.installation(repo.installation_id)
        self.github = RepositoryClient(api, self.app, repo.id, repo.full_name)

    @property
    def mirror(self) -> Mirror:
        return self.services.mirror(self.repo)

    @property
    def handle(self) -> str:
        return self.app.slug

    @property
    def handles(self) -> tuple[str, ...]:
        return self.app.slug, *self.services.settings.aliases

    @property
    def committer(self) -> Identity:
        login = f"{self.app.slug}[bot]"
        return Identity(login, f"{login}@users.noreply.github.com", f"{int(self.now())} +0000")

    def url(self, path: str) -> str:
        return f"{self.services.settings.web_url}/{self.repo.full_name}/{path}"

    async def record(self) -> None:
        """Call just before each outside write: the intent is stored, and the lock is still ours."""
        if self.repo.lost_name == self.repo.full_name:  # writes go by name
            raise NameTaken
        await self.db.commit()
        await self.cycle.lock.confirm()

    def audit(
        self,
        actor: str,
        action: str,
        number: int | None,
        commit: str | None = None,
        detail: str = "",
    ) -> None:
        log.info(action, pr=number, actor=actor, commit=commit)
        self.db.add(
            Audit(
                at=self.now(),
                repo_id=self.repo.id,
                number=number,
                actor=actor,
                action=action,
                commit=commit,
                detail=detail,
            )
        )

    def add_task(
        self, kind: str, number: int, *, lane: Lane = "merge", delay: float = 0, **details: object
    ) -> None:
        now = self.now()
        self.db.add(
            Task(
                repo_id=self.repo.id,
                lane=lane,
                kind=kind,
                number=number,
                details=details,
                at=now,
                due_at=now + delay,
            )
        )


def mirror_path(settings: Settings, repo_id: int) -> Path:
    return settings.data_dir.absolute() / "mirrors" / f"{repo_id}.git"


# A task may answer with a time at which it is to be run again.
TaskHandler = Callable[[StepContext, Task], Awaitable[float | None]]
# Hears each webhook, by name, in the chores lane. It only records tasks, and may hear one twice.
Listener = Callable[[StepContext, Sequence[tuple[str, Event]]], Awaitable[None]]
