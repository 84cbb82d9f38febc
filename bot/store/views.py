"""What reports answer with. Times are epoch seconds; `reason`, `hold` and `detail` are Markdown."""

from __future__ import annotations

from msgspec import Struct

from bot.commands.model import Command
from bot.planner.model import RunState


class EntryView(Struct, frozen=True):
    """One merge of one PR."""

    id: int
    repository: str
    number: int
    title: str
    branch: str
    head: str
    commander: str
    priority: int
    state: str  # checking, queued, testing or cancelling; then landed, failed or cancelled
    reason: str  # what it waits for, or how it ended
    commanded_at: float
    ready_at: float | None
    ended_at: float | None
    landed_as: str | None
    eta: float | None = None  # the moment; unknown while its queue is paused or held
    place: int | None = None  # from 1, once its own checks have passed


class RunView(Struct, frozen=True):
    id: int
    purpose: str
    numbers: tuple[int, ...]  # with none, it tests the trunk alone
    commit: str
    state: RunState
    started_at: float
    ended_at: float | None
    passed: int  # jobs so far
    failed: tuple[str, ...]


class QueueView(Struct, frozen=True):
    branch: str
    hold: str | None  # why nothing lands, pauses aside
    entries: tuple[EntryView, ...]
    runs: tuple[RunView, ...]


class PauseView(Struct, frozen=True):
    branch: str | None  # None for every branch
    reason: str  # plain text
    by: str
    at: float
    until: float | None


class RequestView(Struct, frozen=True):
    number: int
    by: str
    verb: str
    command: Command
    at: float


class SetAside(Struct, frozen=True):
    """A webhook or a command that the bot gave up on."""

    what: str
    number: int | None
    at: float
    why: str | None  # for a command, the PR's audit trail has it


class RepositoryView(Struct, frozen=True):
    id: int
    name: str
    private: bool
    active: bool
    trouble: str | None  # why the last cycle could not finish
    unattended_since: float | None  # work has been due since then, and no server has done it
    pauses: tuple[PauseView, ...]
    pending: tuple[RequestView, ...]  # commands that have no outcome yet
    set_aside: tuple[SetAside, ...]
    queues: tuple[QueueView, ...]  # those that hold a PR or a run

    @property
    def idle(self) -> bool:
        """Nothing is under way, and nothing is wrong."""
        faults = self.trouble or self.unattended_since or self.set_aside
        return not (self.queues or self.pending or self.pauses or (self.active and faults))


class AuditView(Struct, frozen=True):
    id: int
    at: float
    repository: str
    number: int | None
    actor: str
    action: str
    commit: str | None
    detail: str


class PullView(Struct, frozen=True):
    """Where a PR stands, and how it got there."""

    number: int
    state: str  # its latest entry's; or pending, refused, set aside or not queued
    reason: str
    entry: EntryView | None  # its latest merge
    hold: str | None
    repository: RepositoryView  # without queues, and cut down to what bears on this PR
    runs: tuple[RunView, ...]  # those of its latest merge, oldest first
    events: tuple[AuditView, ...]  # oldest first

    @property
    def waiting(self) -> bool:
        return self.state == "pending" or (self.entry is not None and self.entry.ended_at is None)
