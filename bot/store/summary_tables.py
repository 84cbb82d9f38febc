"""The table of the CI summary."""

from __future__ import annotations

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.facts import Check
from bot.store.base import Key, Packed, Table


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
