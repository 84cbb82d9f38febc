"""GraphQL's view of repositories, commits and pull requests, as one caller may see them."""

import functools
import re
from dataclasses import dataclass
from typing import Any, TypeVar

from bot.sandbox import auth, guards, issues, merging, rules
from bot.sandbox.errors import found
from bot.sandbox.git.objects import FOLDER, Signature
from bot.sandbox.graph import checks, details
from bot.sandbox.graph.checks import account
from bot.sandbox.graph.paging import Info, connection, page
from bot.sandbox.model import (
    HEADS,
    Actor,
    Comment,
    Issue,
    Json,
    Pull,
    Repo,
    Review,
    Thread,
    TimelineEvent,
)
from bot.sandbox.render import issues as render
from bot.sandbox.world import World, iso

T = TypeVar("T")
SIGNED = {"__typename": "GpgSignature", "isValid": True}


def _state(it: Issue) -> str:
    return "MERGED" if isinstance(it, Pull) and it.merged else it.state.upper()


def thread(it: Thread) -> Json:
    return {
        "__typename": "PullRequestReviewThread",
        "id": it.node_id,
        "isResolved": it.resolved,
        "path": it.path,
    }


@dataclass
class Nodes:
    world: World
    actor: Actor

    def _reading(self, repo: Repo, permission: str, value: T) -> T:
        auth.require(self.actor, repo, f"{permission}:read")
        return value

    def repository(self, repo: Repo) -> Json:
        def refs(info: Info, refPrefix: str, **paging: Any) -> Json:
            names = [name for name in sorted(repo.refs) if name.startswith(refPrefix)]
            shown = [ref for name in names if (ref := self.ref(repo, name, refPrefix))]
            return page(info, shown, dict, **paging)

        def pull(_: Info, number: int) -> Json:
            it = repo.issues.get(number)
            missing = f"Could not resolve to a PullRequest with the number of {number}."
            return self.pull(found(it if isinstance(it, Pull) else None, missing))

        def pulls(info: Info, **args: Any) -> Json:
            order = args.pop("orderBy", None) or {"field": "CREATED_AT", "direction": "ASC"}
            states, base, head = (
                args.pop(key, None) for key in ("states", "baseRefName", "headRefName")
            )
            rows = [
                it
                for it in repo.pulls
                if (not states or _state(it) in states)
                and base in (None, it.base)
                and head in (None, it.branch)
            ]
            rows.sort(key=lambda it: getattr(it, order["field"].lower()))
            return page(info, rows[:: 1 if order["direction"] == "ASC" else -1], self.pull, **args)

        def list_issues(info: Info, **args: Any) -> Json:
            states, labels = args.pop("states", None), args.pop("labels", None)
            rows = [
                it
                for it in self._reading(repo, "issues", repo.issues.values())
                if not isinstance(it, Pull)
                and (not states or _state(it) in states)
                and (
                    not labels or any(repo.labels.get(name.lower()) in it.labels for name in labels)
                )
            ]
            return page(info, rows, self.issue, **args)

        return {
            **details.repository(self.world, self.actor, repo),
            "__typename": "Repository",
            "parent": lambda _: (
                self.repository(repo.parent)
                if repo.parent and auth.can_see(self.actor, repo.parent)
                else None
            ),
            "id": repo.node_id,
            "databaseId": repo.id,
            "name": repo.name,
            "nameWithOwner": repo.full_name,
            "isFork": repo.parent is not None,
            "isPrivate": repo.private,
            "isArchived": repo.archived,
            "mergeCommitAllowed": repo.allow_merge_commit,
            "squashMergeAllowed": repo.allow_squash_merge,
            "rebaseMergeAllowed": repo.allow_rebase_merge,
            "deleteBranchOnMerge": repo.delete_branch_on_merge,
            "mergeCommitTitle": repo.merge_commit_title,
            "mergeCommitMessage": repo.merge_commit_message,
            "squashMergeCommitTitle": repo.squash_merge_commit_title,
            "squashMergeCommitMessage": repo.squash_merge_commit_message,
            "defaultBranchRef": lambda _: self.ref(repo, HEADS + repo.default_branch),
            "ref": lambda _, qualifiedName: (
                self.ref(repo, qualifiedName) or self.ref(repo, HEADS + qualifiedName)
            ),
            "refs": refs,
            "mergeQueue": lambda _, branch=repo.default_branch: (
                {"id": f"MergeQueue_{repo.id}_{branch}"} if guards.has_queue(repo, branch) else None
            ),
            "object": lambda _, oid=None, expression="": self.object(repo, oid or expression),
            "pullRequest": pull,
            "pullRequests": pulls,
            "issues": list_issues,
        }

    def ref(self, repo: Repo, name: str, prefix: str | None = None) -> Json | None:
        if name not in repo.refs or (repo.id, name) in self.world.faults.unseen_refs:
            return None
        prefix = prefix or "/".join(name.split("/")[:2]) + "/"
        return {
            "name": name.removeprefix(prefix),
            "prefix": prefix,
            "target": lambda _: self.object(repo, name),
        }

    def object(self, repo: Repo, expression: str) -> Json | None:
        revision, colon, path = self._reading(repo, "contents", expression).partition(":")
        sha = repo.resolve(revision)
        if not (sha and colon):
            return self.commit(repo, sha) if sha else None
        if not (entry := repo.git.entry(sha, path)):
            return None
        data = repo.git.read(entry[1])[1]
        return {
            "__typename": "Tree" if entry[0] == FOLDER else "Blob",
            "oid": entry[1],
            "byteSize": len(data),
            "text": None if b"\0" in data else data.decode(errors="replace"),
        }

    def commit(self, repo: Repo, sha: str) -> Json:
        world, it = self.world, repo.git.commit(sha)

        def rollup(_: Info) -> Json | None:
            for permission in "checks", "statuses":
                auth.require(self.actor, repo, f"{permission}:read")
            return checks.rollup(world, self.actor, repo, sha)

        return {
            "__typename": "Commit",
            "oid": sha,
            "message": it.message,
            "messageHeadline": it.subject,
            "messageBody": lambda _: it.message.partition("\n")[2].strip(),
            "authoredDate": lambda _: iso(it.author.time),
            "authors": connection(lambda: [it.author], self._git_actor),
            "committedDate": iso(it.committer.time),
            "author": lambda _: self._git_actor(it.author),
            "signature": SIGNED if sha in repo.git.signed else None,
            "tree": {"oid": it.tree},
            "parents": connection(lambda: it.parents, lambda parent: self.commit(repo, parent)),
            "statusCheckRollup": rollup,
            "checkSuites": connection(
                lambda: self._reading(repo, "checks", repo.suites.get(sha, [])),
                lambda suite: checks.suite(world, self.actor, suite),
            ),
            "associatedPullRequests": connection(lambda: repo.pulls_with(sha), self.pull),
        }

    def _git_actor(self, who: Signature) -> Json:
        user = self.world.account_of(who.email)
        person = account(user) if user and user.type == "User" else None
        return {"name": who.name, "email": who.email, "user": person}

    def issue(self, it: Issue) -> Json:
        return {
            "number": it.number,
            "title": it.title,
            "body": it.body or "",
            "url": render.page(self.world, it),
            "state": _state(it),
            "createdAt": iso(it.created_at),
            "updatedAt": iso(it.updated_at),
            "author": account(it.user),
            "repository": lambda _: self.repository(it.repo),
            "labels": connection(lambda: it.labels, details.label),
        }

    def pull(self, it: Pull) -> Json:
        world, repo = self.world, self._reading(it.repo, "pull_requests", it.repo)

        def timeline(info: Info, itemTypes: list[str] | None = None, **paging: Any) -> Json:
            wanted = {re.sub("_", "", kind.title()) for kind in itemTypes or ()}
            rows = [event for event in it.timeline if not wanted or event.type in wanted]
            return page(info, rows, lambda event: self._event(repo, event), **paging)

        def closing(info: Info, userLinkedOnly: bool = False, **paging: Any) -> Json:
            rows = it.linked if userLinkedOnly else issues.resolved_by(world, it)
            return page(info, self._reading(repo, "issues", rows), self.issue, **paging)

        state = functools.cache(lambda: merging.merge_state(world, it))

        def mergeable(_: Info) -> str:
            return {"unknown": "UNKNOWN", "dirty": "CONFLICTING"}.get(state(), "MERGEABLE")

        fork = it.head_repo if auth.can_see(self.actor, it.head_repo) else None
        return self.issue(it) | {
            **details.pull(world, self.actor, it),
            "__typename": "PullRequest",
            "id": it.node_id,
            "isDraft": it.draft,
            "isCrossRepository": it.head_repo is not repo,
            "maintainerCanModify": it.maintainer_can_modify,
            "closedAt": iso(it.closed_at),
            "merged": it.merged,
            "mergedBy": account(it.merged_by),
            "mergeable": mergeable,
            "mergeStateStatus": lambda _: state().upper(),
            "isMergeQueueEnabled": lambda _: guards.has_queue(repo, it.base),
            "mergeCommit": lambda _: (
                self.object(repo, it.merge_commit or "") if it.merged else None
            ),
            "baseRef": lambda _: self.ref(repo, HEADS + it.base),
            "baseRefName": it.base,
            "baseRefOid": it.base_sha,
            "headRef": lambda _: fork and self.ref(fork, HEADS + it.branch),
            "headRefName": it.branch,
            "headRefOid": it.head,
            "headRepository": lambda _: fork and self.repository(fork),
            "reviewDecision": lambda _: rules.review_decision(world, it),
            "closingIssuesReferences": closing,
            "comments": connection(lambda: it.comments, self.comment),
            "commits": connection(
                lambda: it.commits, lambda c: {"commit": self.commit(repo, c.sha)}
            ),
            "reviews": connection(
                lambda: it.reviews_seen_by(self.actor.account),
                lambda each: self.review(repo, each),
            ),
            "latestReviews": connection(
                lambda: list(
                    {each.user: each for each in it.reviews if each.submitted_at}.values()
                ),
                lambda each: self.review(repo, each),
            ),
            "reviewThreads": connection(lambda: it.threads, thread),
            "timelineItems": timeline,
        }

    def comment(self, it: Comment) -> Json:
        return details.comment(self.actor, it) | {
            "fullDatabaseId": str(it.id),
            "body": it.body,
            "url": f"{render.page(self.world, it.issue)}#issuecomment-{it.id}",
            "createdAt": iso(it.created_at),
            "lastEditedAt": iso(it.edited_at),
            "author": account(it.user),
        }

    def review(self, repo: Repo, it: Review) -> Json:
        return details.review(repo, it) | {
            "fullDatabaseId": str(it.id),
            "body": it.body,
            "state": it.state,
            "submittedAt": iso(it.submitted_at),
            "lastEditedAt": iso(it.edited_at),
            "authorCanPushToRepository": self.world.can_push(it.user, repo),
            "author": account(it.user),
            "commit": lambda _: self.commit(repo, it.commit),
        }

    def _event(self, repo: Repo, it: TimelineEvent) -> Json:
        return {
            "__typename": it.type,
            "createdAt": iso(it.created_at),
            "actor": account(it.actor),
            **dict.fromkeys(["previousRefName", "oldBase"], it.before),
            **dict.fromkeys(["currentRefName", "newBase"], it.after),
            "label": it.label and details.label(it.label),
            "beforeCommit": lambda _: self.object(repo, it.before),
            "afterCommit": lambda _: self.object(repo, it.after),
        }
