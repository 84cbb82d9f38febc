"""Webhook payloads, cut down to the fields that the bot uses.

Decoding and encoding again gives the short form that the inbox stores, which decodes alike.
"""

from __future__ import annotations

import hashlib
import hmac

import msgspec
from msgspec import Struct

from bot.facts import Check, Comment, User
from bot.github.shapes import check_state, epoch, workflow_state


class Part(Struct, omit_defaults=True, gc=False):
    pass


class Id(Part):
    id: int


class Home(Id):
    default_branch: str | None = None


class Account(Part):
    id: int
    login: str
    type: str = "User"

    @property
    def user(self) -> User:
        return User(self.id, self.login, self.type == "Bot")


class Issue(Part):
    number: int
    pull_request: Part | None = None


class IssueComment(Part):
    id: int
    created_at: str
    body: str | None = None
    user: Account | None = None


class Ref(Part):
    ref: str
    sha: str


class Pull(Part):
    number: int
    head: Ref
    base: Ref


class PullReview(Part):
    id: int
    state: str
    body: str | None = None
    user: Account | None = None
    commit_id: str | None = None
    submitted_at: str | None = None


class RunApp(Part):
    id: int | None = None
    slug: str = ""


class CheckRun(Part):
    id: int
    name: str
    head_sha: str
    status: str
    conclusion: str | None = None
    started_at: str | None = None
    completed_at: str | None = None
    html_url: str | None = None
    check_suite: Id | None = None
    pull_requests: list[Pull] | None = None
    app: RunApp | None = None


class WorkflowRun(Part):
    id: int
    head_sha: str
    event: str
    workflow_id: int
    check_suite_id: int
    created_at: str
    updated_at: str
    name: str | None = None
    status: str | None = None
    conclusion: str | None = None
    html_url: str = ""
    head_branch: str | None = None
    run_attempt: int = 1


class Named(Part):
    name: str


class Team(Part):
    slug: str = ""


class Before(Part):
    text: str | None = msgspec.field(default=None, name="from")


class Changes(Part):
    body: Before | None = None


class Event(Part):
    """Any of the events in `WANTED`; each fills in its own fields."""

    action: str = ""
    repository: Home | None = None
    sender: Account | None = None
    issue: Issue | None = None
    comment: IssueComment | None = None
    pull_request: Pull | None = None
    review: PullReview | None = None
    label: Named | None = None
    changes: Changes | None = None
    requested_reviewer: Account | None = None
    requested_team: Team | None = None
    check_run: CheckRun | None = None
    workflow_run: WorkflowRun | None = None
    workflow: Named | None = None
    ref: str = ""  # push
    before: str = ""
    after: str = ""
    sha: str = ""  # status
    context: str = ""
    state: str = ""
    target_url: str | None = None
    updated_at: str = ""


# These change which repositories the App serves, under which names, or with which rights.
INSTALLATION_EVENTS = {
    "installation",
    "installation_repositories",
    "installation_target",
    "repository",
}
WANTED = INSTALLATION_EVENTS | {
    "check_run",
    "issue_comment",
    "issues",
    "pull_request",
    "pull_request_review",
    "push",
    "status",
    "workflow_run",
}

decode = msgspec.json.Decoder(Event).decode
encode = msgspec.json.Encoder().encode


def is_signed(secret: bytes, body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.digest(secret, body, hashlib.sha256).hex()
    return signature.isascii() and hmac.compare_digest(expected, signature)


def comment_of(event: Event) -> Comment | None:
    """The new comment or review on a PR that the event brings. Edits never count."""
    comment, review, issue, pull = event.comment, event.review, event.issue, event.pull_request
    if event.action == "created" and comment and issue and issue.pull_request is not None:
        author, at = _user(comment.user), epoch(comment.created_at)
        return Comment("comment", comment.id, issue.number, author, comment.body or "", at)
    if event.action == "submitted" and review and pull:
        author, at = _user(review.user), epoch(review.submitted_at)
        body = review.body or ""
        return Comment("review", review.id, pull.number, author, body, at, head=review.commit_id)
    return None


def check_of(event: Event) -> tuple[str, Check] | None:
    """The commit and the check that the event reports on."""
    if run := event.check_run:
        word, app = _word(run), run.app or RunApp()
        return run.head_sha, Check(
            kind="run",
            id=run.id,
            name=run.name,
            state=check_state(word),
            conclusion=word,
            url=run.html_url or "",
            started_at=epoch(run.started_at),
            changed_at=epoch(run.completed_at or run.started_at),
            app_id=app.id,
            app_slug=app.slug,
            suite_id=run.check_suite.id if run.check_suite else None,
        )
    if flow := event.workflow_run:
        word, name = _word(flow), event.workflow.name if event.workflow else flow.name or ""
        return flow.head_sha, Check(
            kind="workflow",
            id=flow.id,
            name=name,
            state=workflow_state(word),
            conclusion=word,
            url=flow.html_url,
            started_at=epoch(flow.created_at),
            changed_at=epoch(flow.updated_at),
            suite_id=flow.check_suite_id,
            workflow=name,
            workflow_id=flow.workflow_id,
            workflow_run_id=flow.id,
            event=flow.event,
        )
    if event.context:
        at, sender = epoch(event.updated_at), event.sender
        return event.sha, Check(
            kind="status",
            name=event.context,
            state=check_state(event.state),
            conclusion=event.state,
            url=event.target_url or "",
            started_at=at,
            changed_at=at,
            app_slug=sender.login.removesuffix("[bot]") if sender and sender.type == "Bot" else "",
        )
    return None


def _user(account: Account | None) -> User | None:
    return account.user if account else None


def _word(run: CheckRun | WorkflowRun) -> str:
    return (run.status == "completed" and run.conclusion) or run.status or "pending"


class InstallationEvent(Part):
    """Any of the `INSTALLATION_EVENTS`. The short form that the inbox stores decodes alike."""

    action: str = ""
    repository: Id | None = None
    repositories: list[Id] | None = None  # installation
    repositories_added: list[Id] | None = None  # installation_repositories

    @property
    def added(self) -> set[int]:
        named = self.repositories_added or []
        if self.action in ("created", "transferred", "unarchived"):
            named = [self.repository] if self.repository else self.repositories or []
        return {repository.id for repository in named}


decode_installation_event = msgspec.json.Decoder(InstallationEvent).decode
