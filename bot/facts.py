"""Plain values that describe GitHub. Times are epoch seconds."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Clock = Callable[[], float]
Access = Literal["admin", "write", "none"]
Method = Literal["merge", "squash", "rebase"]
CheckState = Literal["pending", "held", "success", "skipped", "failure"]

CANDIDATE_PREFIX = "trunkline/queue/"
REHEARSAL_SECONDS = 86400
OWN_CHECK = "Trunkline"
ACTIONS = "github-actions"
# A commit also has runs that reviews, schedules, people and GitHub itself started.
CI_EVENTS = ("push", "pull_request", "pull_request_target", "merge_group")


class User(Struct, frozen=True):
    id: int
    login: str
    is_bot: bool = False


class App(Struct, frozen=True):
    """The bot's own GitHub App."""

    id: int
    slug: str

    @property
    def candidate_prefix(self) -> str:
        """The prefix of this App's candidate branches, as two Apps can serve one repository."""
        return f"{CANDIDATE_PREFIX}{self.id}-"

    def rehearsal_prefix(self, now: float) -> str:
        """The prefix of a rehearsal's branch. A server would delete one named like a candidate."""
        return f"{CANDIDATE_PREFIX}rehearsal-{self.id}-{int(now)}-"

    def is_abandoned_rehearsal(self, branch: str, now: float) -> bool:
        began = re.match(rf"{CANDIDATE_PREFIX}rehearsal-{self.id}-(\d{{1,12}})-", branch)
        return began is not None and now > int(began[1]) + REHEARSAL_SECONDS

    def is_user(self, user: User | None) -> bool:
        return user is not None and user.login.lower() == f"{self.slug}[bot]".lower()


class Repository(Struct, frozen=True):
    id: int
    node_id: str
    full_name: str
    private: bool


class Comment(Struct, frozen=True):
    """A comment, or the text of a review."""

    kind: Literal["comment", "review"]
    id: int
    number: int
    author: User | None
    body: str
    at: float
    edited: bool = False
    head: str | None = None  # the commit reviewed, as the webhook reported it


class Review(Struct, frozen=True):
    id: int
    author: User | None
    state: str
    at: float
    commit: str | None
    by_writer: bool


class Check(Struct, frozen=True, omit_defaults=True):
    """A check run, a commit status, or a whole workflow run. `held` awaits a person's approval."""

    kind: Literal["run", "status", "workflow"]
    name: str
    state: CheckState
    changed_at: float
    id: int = 0
    conclusion: str = ""
    url: str = ""
    started_at: float = 0
    app_id: int | None = None
    app_slug: str = ""
    suite_id: int | None = None
    workflow: str = ""
    workflow_id: int | None = None
    workflow_run_id: int | None = None
    event: str = ""

    @property
    def label(self) -> str:
        return (
            f"{self.workflow} / {self.name}" if self.kind == "run" and self.workflow else self.name
        )

    @property
    def is_own(self) -> bool:
        return self.kind == "run" and self.name == OWN_CHECK and not self.workflow

    @property
    def is_from_another_event(self) -> bool:
        return bool(self.event) and self.event not in CI_EVENTS

    @property
    def finished(self) -> bool:
        return self.state not in ("pending", "held")


class CheckCounts(Struct, frozen=True):
    """Counts of a commit's check runs and statuses: enough to notice a lost webhook."""

    total: int = 0
    unfinished: int = 0
    failed: int = 0


class Retarget(Struct, frozen=True):
    at: float
    actor: User | None
    previous: str
    current: str
    automatic: bool


class Push(Struct, frozen=True):
    at: float
    pusher: User | None
    commit: str


class Trunk(Struct, frozen=True):
    """A branch and its tip."""

    name: str
    tip: str


class Rewrite(Struct, frozen=True):
    """A force push to a PR's base branch."""

    at: float
    old_tip: str | None


class Labelling(Struct, frozen=True):
    at: float
    actor: User | None


class BranchUse(Struct, frozen=True):
    """The PRs that have had a branch as their base."""

    has_taken_merges: bool
    numbers: tuple[int, ...]  # the newest hundred, in any state
    open_by: tuple[User | None, ...]  # the authors of the open ones


class MessageSettings(Struct, frozen=True):
    """What the merge button writes, in GitHub's words and with its defaults."""

    merge_title: str = "MERGE_MESSAGE"
    merge_body: str = "PR_TITLE"
    squash_title: str = "COMMIT_OR_PR_TITLE"
    squash_body: str = "COMMIT_MESSAGES"


class PullRequest(Struct, frozen=True):
    node_id: str
    number: int
    title: str
    body: str
    url: str
    state: Literal["open", "closed", "merged"]
    draft: bool
    opened_at: float  # or last reopened
    author: User | None
    base: str
    base_tip: str | None
    head: str
    head_branch: str
    head_repository: str | None  # None once a fork is deleted
    from_fork: bool
    maintainer_can_modify: bool
    merge_commit: str | None
    labels: tuple[str, ...]
    comments: tuple[Comment, ...]
    reviews: tuple[Review, ...]
    approved_by_github: bool
    unresolved_threads: int | None  # None if GitHub does not say
    retargets: tuple[Retarget, ...]
    force_push: Push | None
    checks: tuple[Check, ...]
    blocked_twins: tuple[int, ...]  # open PRs on the same commit with a request for changes
    proposed_elsewhere: bool  # another PR has the same commit and a different base
    default_branch: Trunk
    allowed_methods: tuple[Method, ...]
    message_settings: MessageSettings = MessageSettings()
    author_emails: frozenset[str] = frozenset()  # in its commits, those of its author; lower case
    base_rewrites: tuple[Rewrite, ...] = ()
    held_by_github: bool = False  # GitHub says that its reviews do not meet its base's rules
    merge_queue: bool = False  # its base requires GitHub's own
    unattributed: bool = False  # a commit of it may be by no account


class RequiredCheck(Struct, frozen=True):
    name: str
    app_id: int | None = None
    binds_app: bool = True  # so GitHub checks it again when the bot lands


class Pushers(Struct, frozen=True):
    """Who may push to a branch whose classic protection restricts that."""

    user_ids: frozenset[int]
    teams: tuple[str, ...]  # `org/slug`
    includes_app: bool


class Rules(Struct, frozen=True):
    """A branch's classic protection and rulesets together: the strictest of each setting."""

    protected: bool = False
    approvals: int = 0
    code_owners: bool = False
    extra_approval_bypassed: bool = False  # the one that unattributed commits need
    owners_bypassed: bool = False  # GitHub would let the App through without the code owners
    dismiss_stale: bool = False
    last_push_approval: bool = False
    resolved_threads: bool = False
    checks: tuple[RequiredCheck, ...] = ()
    forbidden_methods: frozenset[Method] = frozenset()
    signatures: bool = False
    signatures_bind_app: bool = False  # so GitHub lets the App squash only its own PRs
    merge_queue: bool = False
    locked: bool = False
    updates_restricted: bool = False
    pushers: Pushers | None = None
    unreadable: bool = False  # the branch is protected, and the App may not read how
    unjudged: tuple[str, ...] = ()  # rules that the bot cannot judge and would bypass
    app_may_push: bool = True
    checks_bind_app: bool = False  # GitHub would refuse the App without the required checks
    must_be_current: bool = False  # the App may merge only a PR that holds the trunk's tip
