"""What GitHub stores. Times are whole epoch seconds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bot.sandbox.git.history import History
from bot.sandbox.git.objects import ZERO, Commit

Json = dict[str, Any]
HEADS = "refs/heads/"
COPILOT = "copilot-swe-agent"
# A pull request shows the jobs of these events. The others are only on the commit.
SHOWN_EVENTS = {"push", "pull_request", "pull_request_target", "pull_request_review"}
ROLES = ("none", "read", "triage", "write", "maintain", "admin")


@dataclass(eq=False)
class Node:
    id: int

    @property
    def node_id(self) -> str:
        return f"{type(self).__name__}_{self.id}"


@dataclass(eq=False)
class Account(Node):
    login: str
    type: str = "User"
    deleted: bool = False
    members: dict[Account, str] = field(default_factory=dict, repr=False)
    teams: dict[str, Team] = field(default_factory=dict, repr=False)
    rulesets: dict[int, Ruleset] = field(default_factory=dict, repr=False)
    addresses: set[str] = field(default_factory=set)  # besides `email`, in lower case

    @property
    def email(self) -> str:
        return f"{self.id}+{self.login}@users.noreply.github.com"

    def has_address(self, email: str) -> bool:
        return email.lower() in (self.email.lower(), *self.addresses)


@dataclass(eq=False)
class Team(Node):
    org: Account
    slug: str
    parent: Team | None = None
    members: set[Account] = field(default_factory=set)

    def includes(self, user: Account) -> bool:
        children = (team for team in self.org.teams.values() if team.parent is self)
        return user in self.members or any(team.includes(user) for team in children)


@dataclass(eq=False)
class App(Node):
    slug: str
    owner: Account
    bot: Account
    permissions: dict[str, str]
    public: bool = False

    def is_seen_by(self, actor: Actor) -> bool:
        owns = actor.account is self.owner or actor.account in self.owner.members
        return self.public or actor.app is self or owns


@dataclass(eq=False)
class Installation(Node):
    app: App
    account: Account
    permissions: dict[str, str]
    created_at: int
    repos: list[Repo] = field(default_factory=list, repr=False)
    suspended_at: int | None = None


@dataclass(eq=False)
class Actor:
    """Whoever a token stands for. An App's JWT has an app but no installation."""

    account: Account
    app: App | None = None
    installation: Installation | None = None
    permissions: dict[str, str] = field(default_factory=dict)
    only: list[Repo] | None = None
    expires_at: float = float("inf")
    bypasses: bool = True  # whether it uses the bypasses that it has

    def holds(self, permission: str, level: str) -> bool:
        return self.permissions.get(permission) in (level, "write")


@dataclass(eq=False)
class Label(Node):
    name: str
    color: str = "ededed"
    description: str | None = None


@dataclass(eq=False)
class Comment(Node):
    issue: Issue = field(repr=False)
    user: Account
    body: str
    created_at: int
    edited_at: int | None = None
    reactions: dict[tuple[Account, str], Json] = field(default_factory=dict)


@dataclass(eq=False)
class Review(Node):
    user: Account
    body: str
    state: str
    commit: str
    submitted_at: int | None
    edited_at: int | None = None


@dataclass(eq=False)
class Thread(Node):
    pull: Pull = field(repr=False)
    path: str
    line: int
    comments: list[ReviewComment] = field(default_factory=list)
    resolved: bool = False


@dataclass(eq=False)
class ReviewComment(Node):
    review: Review
    body: str
    created_at: int


@dataclass(eq=False, kw_only=True)
class Issue(Node):
    repo: Repo = field(repr=False)
    number: int
    user: Account
    title: str
    body: str | None
    created_at: int
    updated_at: int
    closed_at: int | None = None
    labels: list[Label] = field(default_factory=list)
    assignees: list[Account] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list, repr=False)

    @property
    def state(self) -> str:
        return "open" if self.closed_at is None else "closed"


@dataclass(frozen=True)
class TimelineEvent:
    type: str
    actor: Account
    created_at: int
    before: str
    after: str
    label: Label | None = None


@dataclass(eq=False)
class Stack(Node):
    number: int
    base: str
    created_at: int
    pulls: list[Pull] = field(repr=False)  # bottom first; merged ones stay


@dataclass(eq=False)
class AsyncMerge:
    head: str
    method: str
    title: str | None
    text: str | None
    result: Json


@dataclass(eq=False, kw_only=True)
class Pull(Issue):
    head_repo: Repo = field(repr=False)
    branch: str
    head: str
    base: str
    base_sha: str  # the base's tip when the pull request last changed
    pusher: Account
    draft: bool = False
    requester: Account | None = None  # who asked Copilot for it
    judged_on: str | None = None  # the base's tip when `mergeable` was last worked out
    maintainer_can_modify: bool = False
    merged_by: Account | None = None
    merge_commit: str | None = None
    reviews: list[Review] = field(default_factory=list, repr=False)
    threads: list[Thread] = field(default_factory=list, repr=False)
    timeline: list[TimelineEvent] = field(default_factory=list, repr=False)
    linked: list[Issue] = field(default_factory=list, repr=False)  # by hand, in the sidebar
    requested: list[Account | Team] = field(default_factory=list, repr=False)
    async_merges: dict[str, AsyncMerge] = field(default_factory=dict, repr=False)  # by UUID

    @property
    def stack(self) -> Stack | None:
        return next((it for it in self.repo.stacks.values() if self in it.pulls), None)

    @property
    def merged(self) -> bool:
        return self.merged_by is not None

    @property
    def commits(self) -> list[Commit]:
        return self.repo.git.commits(self.head, [self.base_tip])

    def reviews_seen_by(self, user: Account) -> list[Review]:
        return [review for review in self.reviews if review.submitted_at or review.user is user]

    @property
    def base_tip(self) -> str:
        """What the pull request is compared with."""
        return (self.state == "open" and self.repo.tip(self.base)) or self.base_sha


def worst(conclusions: Iterable[str | None]) -> str:
    seen = set(conclusions)
    worst_first = "action_required failure timed_out cancelled stale success neutral skipped"
    return next(each for each in worst_first.split() if each in seen)


@dataclass(eq=False)
class Suite(Node):
    repo: Repo = field(repr=False)
    app: App
    sha: str
    branch: str | None
    created_at: int
    updated_at: int
    checks: list[CheckRun] = field(default_factory=list, repr=False)
    run: WorkflowRun | None = field(default=None, repr=False)

    @property
    def latest(self) -> list[CheckRun]:
        if self.run:  # two jobs of a run may share a name
            return [check for check in self.checks if not check.superseded]
        return list({check.name: check for check in self.checks}.values())

    @property
    def status(self) -> str:
        if self.run:
            return self.run.status
        states = {check.status for check in self.latest} or {"queued"}
        return states.pop() if len(states) == 1 else "in_progress"

    @property
    def conclusion(self) -> str | None:
        if self.run:
            return self.run.conclusion
        return worst(it.conclusion for it in self.latest) if self.status == "completed" else None


@dataclass(eq=False)
class CheckRun(Node):
    suite: Suite = field(repr=False)
    name: str
    started_at: int
    status: str = "queued"
    conclusion: str | None = None
    completed_at: int | None = None
    details_url: str | None = None
    external_id: str = ""
    output: Json = field(default_factory=dict)
    annotations: list[Json] = field(default_factory=list)
    attempt: int = 1
    log: str = ""
    superseded: bool = False  # by a later attempt of its run


@dataclass(eq=False)
class Status(Node):
    creator: Account
    context: str
    state: str
    description: str | None
    target_url: str | None
    created_at: int


@dataclass(eq=False, kw_only=True)
class WorkflowRun(Node):
    suite: Suite
    workflow_id: int
    name: str
    path: str
    event: str
    number: int
    actor: Account
    triggering_actor: Account
    head_repo: Repo = field(repr=False)
    attempt: int = 1
    status: str = "queued"
    conclusion: str | None = None


@dataclass(eq=False)
class Activity(Node):
    ref: str
    before: str
    after: str
    type: str
    actor: Account
    time: int


@dataclass(eq=False)
class Ruleset(Node):
    name: str
    target: str
    enforcement: str
    conditions: Json
    rules: list[Json]
    bypass_actors: list[Json]
    org: Account | None = None  # if it is an organisation's


@dataclass(eq=False, repr=False, kw_only=True)
class Repo(Node):
    owner: Account
    name: str
    folder: Path
    git: History
    created_at: int
    pushed_at: int
    private: bool = False
    archived: bool = False
    deleted: bool = False
    description: str | None = None
    parent: Repo | None = None
    default_branch: str = "main"
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True
    allow_auto_merge: bool = False
    allow_update_branch: bool = False
    delete_branch_on_merge: bool = False
    merge_commit_title: str = "MERGE_MESSAGE"
    merge_commit_message: str = "PR_TITLE"
    squash_merge_commit_title: str = "COMMIT_OR_PR_TITLE"
    squash_merge_commit_message: str = "COMMIT_MESSAGES"
    refs: dict[str, str] = field(default_factory=dict)
    grants: dict[Account | Team, str] = field(default_factory=dict)
    issues: dict[int, Issue] = field(default_factory=dict)
    stacks: dict[int, Stack] = field(default_factory=dict)
    comments: dict[int, Comment] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)  # by lower-case name
    suites: dict[str, list[Suite]] = field(default_factory=dict)  # by commit
    checks: dict[int, CheckRun] = field(default_factory=dict)
    statuses: dict[str, list[Status]] = field(default_factory=dict)  # by commit, oldest first
    runs: dict[int, WorkflowRun] = field(default_factory=dict)
    activity: list[Activity] = field(default_factory=list)
    rulesets: dict[int, Ruleset] = field(default_factory=dict)
    protections: dict[str, Json] = field(default_factory=dict)  # by branch name or pattern

    @property
    def full_name(self) -> str:
        return f"{self.owner.login}/{self.name}"

    @property
    def branches(self) -> dict[str, str]:
        refs = sorted(self.refs.items())
        return {ref.removeprefix(HEADS): sha for ref, sha in refs if ref.startswith(HEADS)}

    @property
    def pulls(self) -> list[Pull]:
        return [issue for issue in self.issues.values() if isinstance(issue, Pull)]

    @property
    def open_pulls(self) -> list[Pull]:
        return [pull for pull in self.pulls if pull.closed_at is None]

    def pulls_with(self, sha: str) -> list[Pull]:
        """The open or merged pull requests that bring this commit."""
        return [
            pull
            for pull in self.pulls
            if (pull.merged or pull.state == "open")
            and (
                sha in (pull.head, pull.merge_commit)
                or (self.git.contains(pull.head, sha) and not self.git.contains(pull.base_tip, sha))
            )
        ]

    def last_pusher(self, branch: str) -> Account | None:
        return next((it.actor for it in reversed(self.activity) if it.ref == HEADS + branch), None)

    def tip(self, branch: str) -> str | None:
        return self.refs.get(HEADS + branch)

    def resolve(self, name: str) -> str | None:
        """The commit that a branch, tag, ref or abbreviated id names."""
        name = self.default_branch if name == "HEAD" else name
        refs = (self.refs.get(prefix + name) for prefix in ("", "refs/", HEADS, "refs/tags/"))
        sha = next(filter(None, refs), None) or self.git.expand(name.lower())
        while sha and self.git.kind(sha) == "tag":
            sha = self.git.read(sha)[1].split()[1].decode()
        return sha if sha and self.git.kind(sha) == "commit" else None

    def role(self, user: Account) -> str:
        if user.deleted or user.type == "Bot":
            return "none"
        if user is self.owner or self.owner.members.get(user) == "admin":
            return "admin"
        granted = [
            role
            for holder, role in self.grants.items()
            if holder is user or (isinstance(holder, Team) and holder.includes(user))
        ]
        return max([*granted, "none" if self.private else "read"], key=ROLES.index)

    def lets(self, user: Account, role: str) -> bool:
        return ROLES.index(self.role(user)) >= ROLES.index(role)

    def latest_checks(self, sha: str) -> list[CheckRun]:
        """Those that a pull request shows, and that can meet a rule."""
        shown = (
            it for it in self.suites.get(sha, ()) if not it.run or it.run.event in SHOWN_EVENTS
        )
        return [check for suite in shown for check in suite.latest]

    def latest_statuses(self, sha: str) -> list[Status]:
        return list({each.context.lower(): each for each in self.statuses.get(sha, ())}.values())


@dataclass(frozen=True)
class Move:
    """A ref's proposed step. `pull` and `method` are set when the merge endpoint makes it."""

    repo: Repo
    ref: str
    old: str
    new: str
    pull: Pull | None = None
    method: str | None = None

    @property
    def commits(self) -> list[Commit]:
        if self.new == ZERO or not self.ref.startswith(HEADS):
            return []
        known = self.repo.branches.values() if self.old == ZERO else [self.old]
        return self.repo.git.commits(self.new, known)

    @property
    def forced(self) -> bool:
        if ZERO in (self.old, self.new):
            return False
        return not (self.ref.startswith(HEADS) and self.repo.git.contains(self.new, self.old))
