"""The tables of intake, commands and replies. Times are epoch seconds."""

from __future__ import annotations

import sys
from typing import Any

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from bot.commands.model import Command
from bot.facts import Check, User
from bot.gate.testing import Proof
from bot.lifecycle.retry import Retry
from bot.store.base import NEVER_REUSE_IDS, Key, Packed, Serial, Table

NO_REPOSITORY = 0  # deliveries that concern the App as a whole


class Mark(Table):
    """A moment that the whole bot must remember."""

    __tablename__ = "marks"

    name: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[float]


class Repo(Table):
    __tablename__ = "repositories"

    id: Mapped[Key]
    node_id: Mapped[str]
    full_name: Mapped[str]
    lost_name: Mapped[str | None]  # a name at which another repository was found
    private: Mapped[bool]
    installation_id: Mapped[int]
    active: Mapped[bool] = mapped_column(default=True)
    since: Mapped[float]  # comments from before the bot served the repository are not commands
    swept_through: Mapped[float]  # GitHub's time of the last change that a sweep saw
    swept_at: Mapped[float] = mapped_column(default=0)
    sweep_wanted: Mapped[bool] = mapped_column(default=False)
    due_at: Mapped[float | None] = mapped_column(index=True)
    default_branch: Mapped[str | None]
    default_tip: Mapped[str | None]  # None when it must be fetched
    config_commit: Mapped[str | None]  # where the settings were last read
    learned_trigger: Mapped[str | None]
    ready_needed_at: Mapped[float | None]  # when CI last started only once a candidate was ready
    proofs: Mapped[dict[str, Proof] | None] = mapped_column(Packed(dict[str, Proof]))  # by job
    trouble: Mapped[str | None]  # why the last cycle could not finish
    failures: Mapped[int] = mapped_column(default=0)  # cycles with an error since all last worked
    retries: Mapped[dict[str, Retry] | None] = mapped_column(Packed(dict[str, Retry]))  # by step


class Delivery(Table):
    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "state", "repo_id", "id"),)

    id: Mapped[Serial]
    guid: Mapped[str] = mapped_column(unique=True)
    event: Mapped[str]
    repo_id: Mapped[int]
    payload: Mapped[bytes]
    received_at: Mapped[float]
    state: Mapped[str] = mapped_column(default="new")  # then absorbed, then done; or set aside
    error: Mapped[str | None]


class Request(Table):
    """A command that somebody gave. It is pending until it has an outcome."""

    __tablename__ = "requests"
    __table_args__ = (
        UniqueConstraint("repo_id", "source", "source_id"),
        Index(None, "repo_id", "outcome"),
        Index(None, "repo_id", "number"),
        Index(None, "repo_id", "at"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    number: Mapped[int]
    source: Mapped[str]  # comment, review or cli
    source_id: Mapped[int | None]
    actor: Mapped[User] = mapped_column(Packed(User))
    operator: Mapped[str | None]  # the system user, for the CLI
    command: Mapped[Command] = mapped_column(Packed(Command))
    at: Mapped[float]
    reviewed: Mapped[str | None]
    outcome: Mapped[str | None]
    failing_since: Mapped[float | None]
    attempts: Mapped[int] = mapped_column(default=0)  # those that waiting will not mend
    retry: Mapped[Retry | None] = mapped_column(Packed(Retry))  # shared by its PR's commands

    @property
    def order(self) -> tuple[float, int]:
        """Within a second, comments go by their ids, and the operator has the last word."""
        return self.at, self.source_id or sys.maxsize


class Observation(Table):
    """What the bot witnessed and GitHub does not keep: a head, a review's commit, a fork point."""

    __tablename__ = "observations"

    repo_id: Mapped[Key]
    number: Mapped[Key]
    kind: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[float]
    actor: Mapped[User | None] = mapped_column(Packed(User))
    value: Mapped[str] = mapped_column(default="")


class CommitChecks(Table):
    """The checks of a commit that the bot watches, as last read, with webhooks since."""

    __tablename__ = "commit_checks"
    __table_args__ = (Index(None, "repo_id", "changed"),)

    repo_id: Mapped[Key]
    commit: Mapped[str] = mapped_column(primary_key=True)
    checks: Mapped[tuple[Check, ...]] = mapped_column(Packed(tuple[Check, ...]))
    changed: Mapped[bool] = mapped_column(default=False)  # and not judged since
    at: Mapped[float]


class OutboxComment(Table):
    """A comment that the bot owes, or has posted and may edit."""

    __tablename__ = "outbox"
    __table_args__ = (UniqueConstraint("repo_id", "key"), Index(None, "lane", "due_at"))

    id: Mapped[Serial]
    repo_id: Mapped[int]
    lane: Mapped[str]
    number: Mapped[int]
    key: Mapped[str]
    marker: Mapped[str]  # random, so that the comment can be recognised and not mistaken
    body: Mapped[str]
    urgent: Mapped[bool]
    at: Mapped[float]
    due_at: Mapped[float | None]  # None once GitHub shows this body
    comment_id: Mapped[int | None]
    attempts: Mapped[int] = mapped_column(default=0)  # writes whose fate is not known
    retry: Mapped[Retry | None] = mapped_column(Packed(Retry))
    warns_of_delay: Mapped[bool] = mapped_column(default=False)  # as GitHub shows it


class Task(Table):
    """Follow-up work that is safe to repeat, kept until it is done."""

    __tablename__ = "tasks"
    __table_args__ = (Index(None, "lane", "due_at"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    repo_id: Mapped[int]
    lane: Mapped[str]
    kind: Mapped[str]
    number: Mapped[int]
    details: Mapped[dict[str, Any]] = mapped_column(Packed(dict[str, Any]))
    at: Mapped[float]
    due_at: Mapped[float]
    retry: Mapped[Retry | None] = mapped_column(Packed(Retry))


class Audit(Table):
    __tablename__ = "audit"
    __table_args__ = (Index(None, "repo_id", "number", "id"), Index(None, "repo_id", "id"))

    id: Mapped[Serial]
    at: Mapped[float]
    repo_id: Mapped[int]
    number: Mapped[int | None]
    actor: Mapped[str]
    action: Mapped[str]
    commit: Mapped[str | None]
    detail: Mapped[str] = mapped_column(default="")
