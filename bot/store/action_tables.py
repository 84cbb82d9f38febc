"""What `rebase`, `revert` and `cherry-pick` record before they write."""

from __future__ import annotations

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.gate.rebase_revert import Landed
from bot.store.base import Key, Packed, Table


class Rebasing(Table):
    """The push that a request set out to make."""

    __tablename__ = "rebasings"

    request_id: Mapped[Key]
    repo_id: Mapped[int]
    base: Mapped[str]
    onto: Mapped[str]
    old_head: Mapped[str]
    new_head: Mapped[str]


class Reversal(Table):
    """The undoing of one landing. A request has several if it reverts part of a stack."""

    __tablename__ = "reversals"
    __table_args__ = (Index(None, "repo_id", "after"),)

    request_id: Mapped[Key]
    number: Mapped[Key]
    repo_id: Mapped[int]
    place: Mapped[int]  # 0 for the top of the stack, which is undone first
    landed: Mapped[Landed] = mapped_column(Packed(Landed))
    after: Mapped[str]  # the landing's last commit, by which it is looked up
    commit: Mapped[str]  # the revert as the bot built it
    pull: Mapped[int | None]  # the revert PR; None for a direct push
    reverted_as: Mapped[str | None]  # set once the trunk holds it


class Proposal(Table):
    """A pull request that the bot opens: a revert, a reland or a backport."""

    __tablename__ = "proposals"
    __table_args__ = (Index(None, "repo_id", "landed_as"),)

    request_id: Mapped[Key]
    kind: Mapped[str] = mapped_column(primary_key=True)
    landed_as: Mapped[str] = mapped_column(primary_key=True)  # the landing that it is about
    repo_id: Mapped[int]
    branch: Mapped[str]
    base: Mapped[str]
    commit: Mapped[str]
    number: Mapped[int | None]
    refusals: Mapped[int] = mapped_column(default=0)
