"""What each housekeeping step is handed: one issue or PR, the settings and the stored state."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from bot import lookups
from bot.github.issues import IssueOrPull, PullDetails
from bot.housekeeping.settings import HousekeepingSettings
from bot.housekeeping.updates import Updates
from bot.step.context import StepContext
from bot.store.housekeeping_tables import HousekeepingState, Memory


@dataclass
class IssueContext:
    ctx: StepContext
    settings: HousekeepingSettings
    updates: Updates
    issue: IssueOrPull
    row: HousekeepingState

    @property
    def memory(self) -> Memory:
        return self.row.memory

    @property
    def open_pull(self) -> PullDetails | None:
        return self.issue.pull if self.issue.closed_at is None else None

    @property
    def by_a_person(self) -> bool:
        return self.issue.author is not None and not self.issue.author.is_bot

    def was_earned(self, label: str) -> bool:
        """Whether a rule gave the label, or is about to."""
        return label not in self.issue.labels or label.lower() in self.memory.labels_given

    async def remember(self, **changes: Any) -> None:
        """Update the stored state and commit it, as is needed before an outside write."""
        self.row.memory = replace(self.memory, **changes)
        await self.ctx.record()

    async def by_a_writer(self) -> bool:
        author, ctx = self.issue.author, self.ctx
        if author is None or author.is_bot:
            return False
        return await lookups.access(ctx, author, ctx.cycle.began) != "none"

    async def changes(self, pull: PullDetails) -> tuple[str | None, tuple[str, ...]]:
        """The base's tip, and the files that the PR changes."""
        mirror = self.ctx.mirror

        async def ask() -> tuple[str | None, tuple[str, ...]]:
            if (tip := await mirror.fetch_branch(pull.base)) is None:
                return None, ()
            await mirror.ensure(pull.head)
            return tip, await mirror.changed_files(tip, pull.head)

        key = "housekeeping files", self.ctx.repo.id, pull.base, pull.head
        return await self.ctx.services.cache.get_or_load(key, ask)


def folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.lower() for name in names)


def digest(text: str) -> str:
    """Hash a text, ignoring its line ends and outer space."""
    tidy = text.replace("\r\n", "\n").strip()
    return hashlib.sha256(tidy.encode(errors="replace")).hexdigest()[:24]
