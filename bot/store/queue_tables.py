"""The tables of the merge queues. Times are epoch seconds."""

from __future__ import annotations

from msgspec import Struct
from sqlalchemy import ColumnElement, Index, or_
from sqlalchemy.orm import Mapped, mapped_column, validates

from bot.commands.model import Merge
from bot.facts import Check, User
from bot.gate.candidate_labels import Labels
from bot.gate.checks import CheckPolicy
from bot.gate.reasons import InPlace
from bot.gate.stacks import Ghstack
from bot.gate.verdict import MergePlan
from bot.lifecycle.entries import EntryPhase, is_running_its_checks
from bot.lifecycle.entries import state_of as entry_state
from bot.lifecycle.runs import RunPhase
from bot.lifecycle.runs import state_of as run_state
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
    pauses_counted_to: Mapped[float] = mapped_column(default=0)
    history: Mapped[History] = mapped_column(Packed(History), default=History())


class OwnCheck(Struct, frozen=True):
    """The bot's check run on a PR, as GitHub was last known to show it."""

    id: int | None = None
    commit: str = ""
    content: str = ""  # empty while a write is in doubt
    may_be_green: bool = False
    is_due: bool = False  # a task will bring it up to date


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

    paused_for: Mapped[float] = mapped_column(default=0)  # seconds that its deadline allows for

    phase: Mapped[EntryPhase] = mapped_column(Packed(EntryPhase))
    state: Mapped[str]  # follows the phase
    merge_plan: Mapped[MergePlan | None] = mapped_column(Packed(MergePlan))
    checks_since: Mapped[float]
    recheck_at: Mapped[float | None]  # when to read the PR again
    ready_at: Mapped[float | None]
    in_place: Mapped[InPlace | None] = mapped_column(Packed(InPlace))
    has_turn: Mapped[bool] = mapped_column(default=False)  # where PRs are updated one by one
    conflicts: Mapped[frozenset[int]] = mapped_column(Packed(frozenset[int]), default=frozenset())
    alone: Mapped[bool] = mapped_column(default=False)  # it shares no run

    reason: Mapped[str] = mapped_column(default="")  # the phase, in words
    eta: Mapped[float | None]  # the moment last announced
    announced: Mapped[str] = mapped_column(default="")  # the comment is edited when this changes
    check: Mapped[OwnCheck | None] = mapped_column(Packed(OwnCheck))

    ended_at: Mapped[float | None]
    landed_onto: Mapped[str | None]
    landed_as: Mapped[str | None]
    landed_move: Mapped[int | None]

    @validates("phase")
    def _keep_state(self, _: str, phase: EntryPhase) -> EntryPhase:
        self.state = entry_state(phase)
        return phase

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def is_testable(self) -> bool:
        """Whether it is queued, or may be tested while its own checks run."""
        is_early = self.merge_plan and self.merge_plan.tests_early and not self.stacked_on
        return self.state == "queued" or bool(is_early and is_running_its_checks(self.phase))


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
    purpose: Mapped[str] = mapped_column(default="queue")  # or try, retest or canary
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
    trigger: Mapped[str]  # push, draft or ready
    triggered_at: Mapped[float]
    escalated: Mapped[bool] = mapped_column(default=False)
    pull: Mapped[CandidatePull | None] = mapped_column(Packed(CandidatePull))  # until retired
    pull_attempts: Mapped[int] = mapped_column(default=0)  # any of which may have opened one
    pull_number: Mapped[int | None]
    closed: Mapped[bool] = mapped_column(default=False)  # by another bot, and not yet acted on
    retired: Mapped[bool] = mapped_column(default=False)  # its branch and PR are gone

    phase: Mapped[RunPhase] = mapped_column(Packed(RunPhase))
    state: Mapped[RunState] = mapped_column(Words)  # follows the phase
    started_at: Mapped[float]
    ended_at: Mapped[float | None]
    recheck_at: Mapped[float | None]
    has_checks: Mapped[bool] = mapped_column(default=False)  # CI has shown some
    passed: Mapped[dict[str, float]] = mapped_column(Packed(dict[str, float]), default=dict)
    failed: Mapped[tuple[Check, ...]] = mapped_column(Packed(tuple[Check, ...]), default=())
    doubted: Mapped[bool] = mapped_column(default=False)  # it may have failed for being the bot's
    set_aside: Mapped[bool] = mapped_column(default=False)  # its result is no evidence

    @validates("phase")
    def _keep_state(self, _: str, phase: RunPhase) -> RunPhase:
        self.state = run_state(phase)
        return phase


class LandingAttempt(Table):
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
    resumed_at: Mapped[float | None]  # it is kept, as its time must yet be counted

    @classmethod
    def in_force(cls, now: float) -> ColumnElement[bool]:
        return cls.resumed_at.is_(None) & or_(cls.until.is_(None), cls.until > now)
