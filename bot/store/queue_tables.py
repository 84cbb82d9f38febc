"""The tables of the merge queues. Times are epoch seconds."""

from __future__ import annotations

from msgspec import Struct
from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.commands.model import Merge
from bot.facts import Check, User
from bot.gate.candidate_labels import Labels
from bot.gate.checks import CheckPolicy
from bot.gate.reasons import InPlace
from bot.gate.stacks import Ghstack
from bot.gate.verdict import MergePlan
from bot.planner.history import History
from bot.planner.model import RunState
from bot.store.base import NEVER_REUSE_IDS, Key, Packed, Serial, Table, Words

ACTIVE = ("checking", "queued")


class Queue(Table):
    __tablename__ = "queues"

    repo_id: Mapped[Key]
    branch: Mapped[str] = mapped_column(primary_key=True)
    tip: Mapped[str] = mapped_column(default="")
    tip_stale: Mapped[bool] = mapped_column(default=True)
    moves: Mapped[int] = mapped_column(default=0)
    outside_push: Mapped[int] = mapped_column(default=0)  # `moves` just after the last one
    config_digest: Mapped[str] = mapped_column(default="")
    hold: Mapped[str | None]  # why nothing lands
    stalled_since: Mapped[float | None]  # every pass has failed since then
    history: Mapped[History] = mapped_column(Packed(History), default=History())


class Entry(Table):
    """One merge of one PR, from its command to its outcome."""

    __tablename__ = "entries"
    __table_args__ = (
        Index(None, "state", "repo_id", "branch"),
        Index(None, "repo_id", "number"),
        Index(None, "repo_id", "ended_at"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    number: Mapped[int]
    node_id: Mapped[str]
    title: Mapped[str]
    pinned_title: Mapped[str | None] = mapped_column(deferred=True)  # as at the command
    pinned_body: Mapped[str | None] = mapped_column(deferred=True)
    branch: Mapped[str]  # the trunk
    base: Mapped[str]  # pinned, like the head
    head: Mapped[str]
    own_branch: Mapped[str | None]  # the head's branch, unless a fork or ghstack owns that
    commit: Mapped[str]  # what is merged: the head, or ghstack's `orig`
    after: Mapped[str | None]  # in a stack, the change is what `commit` adds to this commit
    ghstack: Mapped[Ghstack | None] = mapped_column(Words)
    below: Mapped[int | None]  # the entry under it
    stacked_on: Mapped[tuple[int, ...]] = mapped_column(Packed(tuple[int, ...]))  # PR numbers
    request_id: Mapped[int | None]  # entries that share one stop together
    ignored: Mapped[frozenset[str]] = mapped_column(Packed(frozenset[str]))
    labelled_at: Mapped[float | None]  # when labels that start more CI were asked for
    awaits_reviews: Mapped[bool] = mapped_column(default=False)
    commander: Mapped[User] = mapped_column(Packed(User))
    options: Mapped[Merge] = mapped_column(Packed(Merge))
    priority: Mapped[int] = mapped_column(default=0)
    commanded_at: Mapped[float]

    # checking (the gate waits) or queued; then landed, failed or cancelled
    state: Mapped[str] = mapped_column(default="checking")
    merge_plan: Mapped[MergePlan | None] = mapped_column(Packed(MergePlan))
    checks_since: Mapped[float]
    recheck_at: Mapped[float | None]  # when to read the PR again
    ready_at: Mapped[float | None]
    updating_since: Mapped[float | None]  # GitHub was asked to update the PR from the trunk
    in_place: Mapped[InPlace | None] = mapped_column(Packed(InPlace))
    has_turn: Mapped[bool] = mapped_column(default=False)  # where PRs are updated one by one
    conflicts: Mapped[frozenset[int]] = mapped_column(Packed(frozenset[int]), default=frozenset())
    alone: Mapped[bool] = mapped_column(default=False)  # its batch was refused as a whole
    refusals: Mapped[int] = mapped_column(default=0)
    unanswered: Mapped[int] = mapped_column(default=0)  # landings begun, with no yes or no
    unread_since: Mapped[float | None]
    retry_at: Mapped[float] = mapped_column(default=0)

    reason: Mapped[str] = mapped_column(default="")  # what it waits for, or how it ended
    reason_kind: Mapped[str] = mapped_column(default="")
    eta: Mapped[float | None]  # the moment last announced
    announced: Mapped[str] = mapped_column(default="")
    shows_check: Mapped[bool] = mapped_column(default=False)
    check_due: Mapped[bool] = mapped_column(default=False)
    check_run_id: Mapped[int | None]
    check_shown: Mapped[str] = mapped_column(default="")

    ended_at: Mapped[float | None]
    landed_onto: Mapped[str | None]
    landed_as: Mapped[str | None]
    landed_move: Mapped[int | None]


class CandidatePull(Struct, frozen=True):
    """The PR that a candidate is opened as, if its trigger asks for one."""

    title: str
    body: str
    labels: Labels
    placeholder: str | None = None  # the commit that the branch holds until the labels are on


class Run(Table):
    """A candidate and its CI run."""

    __tablename__ = "runs"
    __table_args__ = (
        Index(None, "repo_id", "branch", "id"),
        Index(None, "retired", "repo_id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    branch: Mapped[str]
    purpose: Mapped[str] = mapped_column(default="queue")  # or try, or retest
    entries: Mapped[tuple[int, ...]] = mapped_column(Packed(tuple[int, ...]))
    numbers: Mapped[tuple[int, ...]] = mapped_column(Packed(tuple[int, ...]))
    tell: Mapped[int | None]  # the PR to report the result to
    tried: Mapped[str | None]  # that PR's head, for `try`
    policy: Mapped[CheckPolicy] = mapped_column(Packed(CheckPolicy))
    commit: Mapped[str]
    tree: Mapped[str]
    onto: Mapped[str]
    trunk_move: Mapped[int]
    valid_on: Mapped[str | None]  # the trunk commit on which a rebuild last gave the same tree

    ref: Mapped[str | None]  # None where the PR's own checks served as the run
    pushed: Mapped[bool] = mapped_column(default=False)
    trigger: Mapped[str]  # push, draft or ready
    triggered_at: Mapped[float]
    escalated: Mapped[bool] = mapped_column(default=False)
    pull: Mapped[CandidatePull | None] = mapped_column(Packed(CandidatePull))  # until retired
    pull_attempts: Mapped[int] = mapped_column(default=0)
    pull_number: Mapped[int | None]
    closed: Mapped[bool] = mapped_column(default=False)  # by another bot, and not yet acted on
    retired: Mapped[bool] = mapped_column(default=False)  # its branch and PR are gone

    state: Mapped[RunState] = mapped_column(Words, default="running")
    started_at: Mapped[float]
    ended_at: Mapped[float | None]
    recheck_at: Mapped[float | None]
    trouble_since: Mapped[float | None]  # its PR cannot be opened, or its checks cannot be read
    trouble: Mapped[str | None]  # the cause, once it has lasted long enough to be told
    passed: Mapped[dict[str, float]] = mapped_column(Packed(dict[str, float]), default=dict)
    failed: Mapped[tuple[Check, ...]] = mapped_column(Packed(tuple[Check, ...]), default=())
    doubted: Mapped[bool] = mapped_column(default=False)  # it may have failed for being the bot's
    set_aside: Mapped[bool] = mapped_column(default=False)  # its result is no evidence


class Landing(Table):
    """A move of the trunk that was begun. It stays until it is known how that ended."""

    __tablename__ = "landings"
    __table_args__ = (Index(None, "repo_id", "branch"),)

    id: Mapped[Serial]
    repo_id: Mapped[int]
    branch: Mapped[str]
    onto: Mapped[str]
    tree: Mapped[str]
    pushed: Mapped[str | None]  # None where GitHub makes the commit
    commits: Mapped[dict[int, str]] = mapped_column(Packed(dict[int, str]))  # by entry, in order
    tested: Mapped[bool]
    at: Mapped[float]


class Pause(Table):
    __tablename__ = "pauses"

    repo_id: Mapped[Key]
    branch: Mapped[str] = mapped_column(primary_key=True)  # empty for every branch
    reason: Mapped[str]
    by: Mapped[str]
    at: Mapped[float]
    until: Mapped[float | None]
