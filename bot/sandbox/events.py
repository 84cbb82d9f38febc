"""Webhook payloads, sent where the App is installed and may read what they describe."""

from collections.abc import Callable
from typing import Any

from bot.sandbox.git.objects import ZERO, Commit
from bot.sandbox.model import (
    Account,
    CheckRun,
    Comment,
    Installation,
    Issue,
    Json,
    Move,
    Pull,
    Repo,
    Review,
    Status,
    Suite,
    WorkflowRun,
)
from bot.sandbox.render import accounts, checks, commits, issues, repos
from bot.sandbox.world import World, iso

PERMISSIONS = {
    "check_run": "checks",
    "check_suite": "checks",
    "installation_target": "metadata",
    "issue_comment": "issues",
    "issues": "issues",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "push": "contents",
    "repository": "metadata",
    "repository_ruleset": "administration",
    "status": "statuses",
    "workflow_run": "actions",
}


def subscribed(w: World) -> list[str]:
    return [event for event in PERMISSIONS if w.subscriptions is None or event in w.subscriptions]


def emit(w: World, event: str, repo: Repo, sender: Account, build: Callable[[], Json]) -> None:
    installed = w.installation(w.app, repo)
    if not installed or installed.suspended_at or PERMISSIONS[event] not in installed.permissions:
        return
    if event not in subscribed(w):
        return
    installation = {"id": installed.id, "node_id": installed.node_id}
    w.webhooks.send(event, payload(w, repo, sender, build()) | {"installation": installation})


def payload(w: World, repo: Repo, sender: Account, own: Json) -> Json:
    common = {"repository": repos.repository(w, repo), "sender": accounts.user(w, sender)}
    if repo.owner.type == "Organization":
        common["organization"] = accounts.organization(w, repo.owner)
    return common | own


def installation(w: World, installed: Installation, event: str, action: str, **more: Any) -> None:
    if installed.app is w.app:
        own = {
            "action": action,
            "installation": accounts.installation(w, installed, subscribed(w)),
            "sender": accounts.user(w, installed.account),
        }
        w.webhooks.send(event, own | more)


def account_renamed(w: World, installed: Installation, old: str) -> None:
    """Unlike the other events of an installation, this one needs a subscription."""
    if "installation_target" in subscribed(w):
        account = accounts.user(w, installed.account)
        own = {
            "action": "renamed",
            "account": account,
            "changes": {"login": {"from": old}},
            "target_type": installed.account.type,
            "installation": accounts.ids(installed),
            "sender": account,
        }
        w.webhooks.send("installation_target", own)


def repository(w: World, user: Account, repo: Repo, action: str, **more: Any) -> None:
    emit(w, "repository", repo, user, lambda: {"action": action, **more})


def _push(w: World, user: Account, move: Move, pushed: list[Commit]) -> Json:
    repo, head = move.repo, move.repo.resolve(move.new)
    times = {"created_at": repo.created_at, "pushed_at": repo.pushed_at}
    return {
        "ref": move.ref,
        "before": move.old,
        "after": move.new,
        "created": move.old == ZERO,
        "deleted": move.new == ZERO,
        "forced": move.forced,
        "base_ref": None,
        "compare": f"{w.web_url}/{repo.full_name}/compare/{move.old[:12]}...{move.new[:12]}",
        "commits": [commits.pushed(w, repo, commit) for commit in pushed[-2048:]],
        "head_commit": commits.pushed(w, repo, repo.git.commit(head)) if head else None,
        "pusher": {"name": user.login, "email": user.email},
        "repository": repos.repository(w, repo) | times,
    }


def push(w: World, user: Account, move: Move, pushed: list[Commit]) -> None:
    emit(w, "push", move.repo, user, lambda: _push(w, user, move, pushed))


def push_payload(w: World, user: Account, move: Move, pushed: list[Commit]) -> Json:
    """As workflows see it: without the files that each commit changed."""
    own = _push(w, user, move, pushed)
    for commit in [*own["commits"], own["head_commit"]]:
        for name in ("added", "removed", "modified"):
            del commit[name]
    return payload(w, move.repo, user, own)


def _issue(w: World, it: Issue, action: str, more: Json) -> Json:
    if isinstance(it, Pull):
        return more | {"action": action, "number": it.number, "pull_request": issues.pull(w, it)}
    return more | {"action": action, "issue": issues.issue(w, it)}


def issue(w: World, user: Account, it: Issue, action: str, **more: Any) -> None:
    event = "pull_request" if isinstance(it, Pull) else "issues"
    emit(w, event, it.repo, user, lambda: _issue(w, it, action, more))


def issue_payload(w: World, user: Account, it: Issue, action: str, more: Json) -> Json:
    return payload(w, it.repo, user, _issue(w, it, action, more))


def comment(w: World, user: Account, it: Comment, action: str, **more: Any) -> None:
    emit(
        w,
        "issue_comment",
        it.issue.repo,
        user,
        lambda: {
            "action": action,
            "issue": issues.issue(w, it.issue),
            "comment": issues.comment(w, it),
            **more,
        },
    )


def review(w: World, user: Account, pull: Pull, it: Review, action: str, **more: Any) -> None:
    def build() -> Json:
        shown = issues.review(w, pull, it) | {"state": it.state.lower(), "body": it.body or None}
        return {
            "action": action,
            "pull_request": issues.listed_pull(w, pull),
            "review": shown,
        } | more

    emit(w, "pull_request_review", pull.repo, user, build)
    w.ci.on_review(user, pull, action, lambda: payload(w, pull.repo, user, build()))


def check(w: World, it: CheckRun, action: str) -> None:
    emit(
        w,
        "check_run",
        it.suite.repo,
        it.suite.app.bot,
        lambda: {
            "action": action,
            "check_run": checks.check(w, it) | {"check_suite": checks.suite(w, it.suite)},
        },
    )


def suite(w: World, user: Account, it: Suite, action: str) -> None:
    emit(
        w,
        "check_suite",
        it.repo,
        user,
        lambda: {"action": action, "check_suite": checks.suite(w, it)},
    )


def run(w: World, it: WorkflowRun, action: str) -> None:
    emit(
        w,
        "workflow_run",
        it.suite.repo,
        it.actor,
        lambda: {
            "action": action,
            "workflow_run": checks.run(w, it),
            "workflow": checks.workflow(w, it),
        },
    )


def status(w: World, repo: Repo, sha: str, it: Status) -> None:
    emit(
        w,
        "status",
        repo,
        it.creator,
        lambda: {
            "id": it.id,
            "sha": sha,
            "name": repo.full_name,
            "context": it.context,
            "state": it.state,
            "description": it.description,
            "target_url": it.target_url,
            "commit": commits.commit(w, repo, sha),
            "branches": [
                repos.branch(w, repo, name) for name, tip in repo.branches.items() if tip == sha
            ][:10],
            "created_at": iso(it.created_at),
            "updated_at": iso(it.created_at),
        },
    )
