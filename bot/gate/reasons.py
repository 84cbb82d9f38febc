"""Why a merge is refused, stopped or kept waiting. `bot.messages.reasons` puts them into words."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from bot.facts import Check, Method, PullRequest


class Reason(Struct, frozen=True):
    pass


# The command


class NotAllowed(Reason, frozen=True):
    login: str
    needs: Literal["write", "admin"] = "write"


class HeadMoved(Reason, frozen=True):
    pinned: str | None  # None if the push came before the bot could see the old head
    head: str


class HeadUnproven(Reason, frozen=True):
    head: str
    why: Literal["outsider", "just pushed", "unknown", "ambiguous"]


class WrongSha(Reason, frozen=True):
    named: str
    head: str


class HeadNotApproved(Reason, frozen=True):
    head: str


class BaseChanged(Reason, frozen=True):
    previous: str
    current: str


class UndoneBeneath(Reason, frozen=True):
    branch: str
    number: int


class TrunkRewritten(Reason, frozen=True):
    branch: str
    commits: tuple[tuple[str, str], ...]  # the newest that the PR would bring back: id and subject
    count: int


# The pull request


class NotOpen(Reason, frozen=True):
    merged: bool


class Draft(Reason, frozen=True):
    pass


class IsCandidate(Reason, frozen=True):
    pass


class NothingToMerge(Reason, frozen=True):
    branch: str


class BranchGone(Reason, frozen=True):
    branch: str


class Conflicts(Reason, frozen=True):
    branch: str
    files: tuple[str, ...]
    pr: PullRequest


class TooFewApprovals(Reason, frozen=True):
    given: int
    needed: int


class ChangesRequested(Reason, frozen=True):
    logins: tuple[str, ...]


class TwinBlocked(Reason, frozen=True):
    numbers: tuple[int, ...]


class LastPushUnapproved(Reason, frozen=True):
    pass


class GitHubWantsReview(Reason, frozen=True):
    pass


class OwnersMissing(Reason, frozen=True):
    files: tuple[str, ...]
    owners: tuple[str, ...]


class UnresolvedThreads(Reason, frozen=True):
    count: int


class UnsignedCommits(Reason, frozen=True):
    commits: tuple[str, ...]


class SquashNeedsAuthor(Reason, frozen=True):
    pass


class BadStack(Reason, frozen=True):
    fault: Literal[
        "fork",
        "ambiguous",
        "too tall",
        "mixed",
        "unlinked",
        "out of sync",
        "abandoned",
        "spent base",
        "reworks",
        "loses approval",
        "not alone",
    ]


Doubt = Literal["authors", "writers", "other pulls", "proposed before", "version", "old"]


class MaybeStack(Reason, frozen=True):
    """The PR may be the top of a stack, or a change for a long-lived branch that has a PR open."""

    base: str
    trunk: str  # where the stack would land
    beneath: tuple[int, ...]
    branch: str  # the highest one that is in doubt
    doubts: tuple[Doubt, ...]


class BaseIsTrunk(Reason, frozen=True):
    base: str
    numbers: tuple[int, ...]  # the open PRs from it


class UnseenBeneath(Reason, frozen=True):
    """A PR that would join the stack, though the commander may not have known of it."""

    cause: Literal["later", "stranger"]


class InStack(Reason, frozen=True):
    """A reason that concerns another PR of the stack."""

    number: int
    reason: Reason


class StackBroken(Reason, frozen=True):
    number: int
    cause: str  # in words already


# Checks


class ChecksFailed(Reason, frozen=True):
    checks: tuple[Check, ...]


class ChecksPending(Reason, frozen=True):
    names: tuple[str, ...]
    deadline: float


class Rerunning(Reason, frozen=True):
    checks: tuple[Check, ...]  # that failed
    due: tuple[int, ...]  # their workflow runs that have ended, and can be rerun now
    deadline: float = 0


class ChecksMissing(Reason, frozen=True):
    names: tuple[str, ...]  # empty where any successful check would do
    deadline: float


class AppUnknown(Reason, frozen=True):
    check: str
    slug: str


class AwaitingApproval(Reason, frozen=True):
    workflows: tuple[str, ...]
    deadline: float


class QuietMinute(Reason, frozen=True):
    until: float


class LabelsAdded(Reason, frozen=True):
    until: float


class ChecksTimedOut(Reason, frozen=True):
    missing: tuple[str, ...]
    pending: tuple[str, ...]
    seen: tuple[str, ...]
    on_candidate: bool = False


class CandidateFailed(Reason, frozen=True):
    job: str
    runs: tuple[tuple[str, str], ...]  # each failed candidate's commit, and a link to the job
    others: tuple[int, ...]  # the PRs that it may clash with, the likeliest first
    clashes: bool  # it passed without them, so one of them is the cause


class InPlace(Struct, frozen=True):
    """Why no candidate can stand for a PR."""

    cause: Literal["fails", "skips", "silent", "closes", "probe", "unsigned"]
    jobs: tuple[str, ...]
    # What tested the PR before its update, and must do so again: job ids, and outside checks.
    ran: frozenset[str] | None = None
    outside: tuple[str, ...] = ()
    head: str = ""  # before that update


class TestingInPlace(Reason, frozen=True):
    branch: str
    in_place: InPlace


class CannotTestInPlace(Reason, frozen=True):
    branch: str
    in_place: InPlace
    obstacle: Literal["approval", "refused", "ghstack", "actor"]


# The repository


class OnlyInMergeGroups(Reason, frozen=True):
    path: str
    jobs: tuple[str, ...]
    lacks_trigger: bool  # a push of a candidate does not start the workflow
    has_push: bool  # though other pushes do
    has_condition: bool  # a job's `if:` looks at the event


class RepositoryFault(Reason, frozen=True):
    """Something that only the repository's admins can change."""

    fault: Literal[
        "merging is off",
        "locked",
        "updates restricted",
        "unsigned push",
        "unsigned rebase",
        "unsigned squash",
        "merge queue",
        "protection unreadable",
        "app may not push",
        "ghstack needs push",
        "app not among pushers",
        "no contents permission",
        "no workflows permission",
    ]


class NotAmongPushers(Reason, frozen=True):
    login: str


class MethodForbidden(Reason, frozen=True):
    method: Method | None
    allowed: tuple[Method, ...]


class UnjudgedRules(Reason, frozen=True):
    kinds: tuple[str, ...]


class UpdateVoidsApproval(Reason, frozen=True):
    branch: str


class GitHubRefused(Reason, frozen=True):
    what: str
    answer: str


class InvalidConfig(Reason, frozen=True):
    path: str
    problems: tuple[str, ...]


# The queue


class Paused(Reason, frozen=True):
    why: str
    until: float | None


class RedTrunk(Reason, frozen=True):
    branch: str
    job: str


class TrunkUntestable(Reason, frozen=True):
    branch: str


class CiSilent(Reason, frozen=True):
    deadline: float


class Stalled(Reason, frozen=True):
    why: str
    landing: Literal["delayed", "in doubt"] | None = None  # if a landing is what fails


class KeepsFailing(Reason, frozen=True):
    what: str
    why: str


class RunHeldUp(Reason, frozen=True):
    why: str


class UpdatingBranch(Reason, frozen=True):
    branch: str


class Unreadable(Reason, frozen=True):
    why: str
    retry_at: float | None


class GaveUp(Reason, frozen=True):
    waited: float
    last_reason: str


class NoRuleCovers(Reason, frozen=True):
    closest: str | None  # None if the file has no rules
    uncovered: tuple[str, ...]
    approvers: tuple[str, ...]


class RuleUnapproved(Reason, frozen=True):
    rules: tuple[tuple[str, tuple[str, ...]], ...]  # each covering rule, and who can approve
    approved_by: tuple[str, ...]


class LabelMissing(Reason, frozen=True):
    patterns: tuple[str, ...]


class LabelUnchosen(Reason, frozen=True):
    labels: tuple[str, ...]  # they would let the PR through, had a writer chosen them


class LabelsForbidden(Reason, frozen=True):
    labels: tuple[str, ...]


class InternalReviewPending(Reason, frozen=True):
    revision: str
    check: str


class MergeBlocked(Reason, frozen=True):
    number: int
    title: str
    url: str
