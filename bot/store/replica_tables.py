"""What replicas tell each other, and what the bot last saw of the App. Times are epoch seconds."""

from __future__ import annotations

from sqlalchemy import Index
from sqlalchemy.orm import Mapped

from bot.store.base import Key, Serial, Table


class Holder(Table):
    """The replica that last held a lock."""

    __tablename__ = "holders"

    key: Mapped[Key]
    replica: Mapped[str]


class Write(Table):
    """A write to GitHub, counted against the budget that all replicas share."""

    __tablename__ = "writes"
    __table_args__ = (Index(None, "installation_id", "at"),)

    id: Mapped[Serial]
    installation_id: Mapped[int]
    repo_id: Mapped[int | None]
    at: Mapped[float]


class Removal(Table):
    """A repository that was taken away from the App, deleted or archived."""

    __tablename__ = "removals"

    repo_id: Mapped[Key]
    confirmed_at: Mapped[float]  # the latest listing that lacked it


class Poll(Table):
    """A digest of what polling last saw of a repository."""

    __tablename__ = "polls"

    repo_id: Mapped[Key]
    digest: Mapped[str]
