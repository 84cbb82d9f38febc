"""The tables of the housekeeping lane: what it has done, and the CI summaries."""

from __future__ import annotations

from msgspec import Struct
from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.facts import Check
from bot.store.base import Key, Packed, Table


class Memory(Struct, frozen=True, omit_defaults=True):
    """What was done on one issue or PR, so that it is done once. Names are in lower case."""

    labels: frozenset[str] = frozenset()  # as the last complete task left them
    labels_seen: frozenset[str] = frozenset()  # one of these that is absent was taken off
    labels_given: frozenset[str] = frozenset()
    labels_cced: frozenset[str] = frozenset()
    bodies_read: frozenset[str] = frozenset()  # digests of those that the bot meant to replace
    body_written: str = ""  # a digest
    names_cced: tuple[str, ...] = ()
    heard_opening: bool = False  # so every request for a review has been heard too
    owners_due: tuple[str, ...] = ()  # to be asked, unless GitHub does so by `owners_due_at`
    owners_due_at: float = 0
    reviewers_asked: frozenset[str] = frozenset()
    reviews_checked_at: str = ""  # a head and base
    tags: dict[str, str | None] = {}  # each one's commit; None while a push is in doubt
    welcomed: bool = False
    template_reported: str = ""  # a digest
    ci_cancelled_at: float | None = None


class HousekeepingState(Table):
    __tablename__ = "housekeeping_states"

    repo_id: Mapped[Key]
    number: Mapped[Key]
    memory: Mapped[Memory] = mapped_column(Packed(Memory))


class HousekeepingSource(Table):
    """The commit that housekeeping reads settings from. Only the merge lane writes `Repo`."""

    __tablename__ = "housekeeping_sources"

    repo_id: Mapped[Key]
    branch: Mapped[str]
    tip: Mapped[str | None]  # None when it must be fetched
    fetched_at: Mapped[float] = mapped_column(default=0)


class Summary(Table):
    """An open PR whose summary is kept current, and the commits whose webhooks concern it."""

    __tablename__ = "summaries"
    __table_args__ = (Index(None, "repo_id", "head"), Index(None, "repo_id", "base"))

    repo_id: Mapped[Key]
    number: Mapped[Key]
    head: Mapped[str]
    base: Mapped[str | None]  # the merge base, while the PR has a failure that is not excused
    block: Mapped[int | None]  # the blocking issue that the summary shows
    checks: Mapped[tuple[Check, ...]] = mapped_column(Packed(tuple[Check, ...]))
