"""GitHub's GraphQL and REST shapes, turned into plain values."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from typing import Any

from bot.facts import (
    ACTIONS,
    Check,
    CheckCounts,
    CheckState,
    Comment,
    MessageSettings,
    Method,
    PullRequest,
    Push,
    Retarget,
    Review,
    Rewrite,
    Trunk,
    User,
)
from bot.github.errors import Unavailable

Json = dict[str, Any]

UNFINISHED = {"queued", "in_progress", "waiting", "requested", "pending", "expected"}
METHOD_FLAGS: dict[Method, str] = {
    "merge": "mergeCommitAllowed",
    "squash": "squashMergeAllowed",
    "rebase": "rebaseMergeAllowed",
}
MESSAGE_FIELDS = {
    "merge_title": "mergeCommitTitle",
    "merge_body": "mergeCommitMessage",
    "squash_title": "squashMergeCommitTitle",
    "squash_body": "squashMergeCommitMessage",
}


def needed(node: Json, key: str) -> Any:
    """Get a field that the schema lets be null, and raise `Unavailable` if it is."""
    if node.get(key) is None:
        raise Unavailable(f"GitHub's answer has no {key}")
    return node[key]


def nodes(parent: Json, key: str) -> list[Json]:
    """The items of a connection. One that the App may not see is null, and is left out."""
    return [node for node in needed(needed(parent, key), "nodes") if node]


def spare_nodes(parent: Json, key: str) -> list[Json]:
    return nodes(parent, key) if (parent.get(key) or {}).get("nodes") else []


def tip(ref: Json) -> str:
    return str(needed(ref, "target")["oid"])


def epoch(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0


def check_state(word: str) -> CheckState:
    """Map a conclusion or a status to a state. An unknown word is a failure."""
    word = word.lower()
    if word in UNFINISHED:
        return "pending"
    if word in ("skipped", "neutral"):
        return "skipped"
    return "success" if word == "success" else "failure"


def workflow_state(word: str) -> CheckState:
    return "held" if word.lower() == "action_required" else check_state(word)


def rest_user(user: Json | None) -> User | None:
    return User(user["id"], user["login"], user.get("type") == "Bot") if user else None


def actor(node: Json | None) -> User | None:
    if not node or node.get("databaseId") is None:
        return None
    is_bot = node["__typename"] == "Bot"  # GraphQL leaves the suffix off
    return User(node["databaseId"], node["login"] + ("[bot]" if is_bot else ""), is_bot)


def trunk(ref: Json) -> Trunk:
    return Trunk(ref["name"], tip(ref))


def comments(number: int, comments: list[Json], reviews: list[Json]) -> list[Comment]:
    found = [
        Comment(
            kind="review" if "submittedAt" in node else "comment",
            id=int(needed(node, "fullDatabaseId")),
            number=number,
            author=actor(node["author"]),
            body=node["body"],
            at=epoch(at),
            edited=node["lastEditedAt"] is not None,
        )
        for node in comments + reviews
        if (at := node.get("submittedAt") or node.get("createdAt")) and node["body"]
    ]
    return sorted(found, key=lambda comment: (comment.at, comment.id))


def checks(contexts: list[Json], suites: list[Json]) -> tuple[Check, ...]:
    runs = [_run(node) if node["__typename"] == "CheckRun" else _status(node) for node in contexts]
    # Suites of other Apps exist whether or not those Apps ever add a run.
    return (*runs, *(_workflow(suite) for suite in suites if suite["workflowRun"]))


def check_counts(commit: Json) -> CheckCounts:
    if not commit.get("statusCheckRollup"):
        return CheckCounts()
    contexts, counts = commit["statusCheckRollup"]["contexts"], Counter[CheckState]()
    for key in "checkRunCountsByState", "statusContextCountsByState":
        for row in contexts[key] or ():
            counts[check_state(row["state"])] += row["count"]
    return CheckCounts(counts.total(), counts["pending"], counts["failure"])


def pull_request(repository: Json, found_checks: tuple[Check, ...]) -> PullRequest:
    """Build a PR from the reply to the PullRequest query, with all its pages read."""
    node = repository["pullRequest"]
    number, head, source = node["number"], node["headRefOid"], node["headRepository"]
    twins = [
        twin
        for last in nodes(node, "commits")
        for twin in spare_nodes(last["commit"], "associatedPullRequests")
        if twin["number"] != number and twin["headRefOid"] == head
    ]
    forced = [
        Push(epoch(n["createdAt"]), actor(n["actor"]), head) for n in nodes(node, "forcePushes")
    ]
    return PullRequest(
        node_id=node["id"],
        number=number,
        title=node["title"],
        body=node["body"],
        url=node["url"],
        state=node["state"].lower(),
        draft=node["isDraft"],
        opened_at=epoch([node, *nodes(node, "reopenings")][-1]["createdAt"]),
        author=actor(node["author"]),
        base=node["baseRefName"],
        base_tip=node["baseRef"] and tip(node["baseRef"]),
        head=head,
        head_branch=node["headRefName"],
        head_repository=source and source["nameWithOwner"],
        from_fork=not source or source["databaseId"] != repository["databaseId"],
        maintainer_can_modify=bool(node.get("maintainerCanModify")),
        merge_commit=node["mergeCommit"] and node["mergeCommit"]["oid"],
        labels=tuple(label["name"] for label in nodes(node, "labels")),
        comments=tuple(comments(number, node["comments"]["nodes"], node["reviews"]["nodes"])),
        reviews=tuple(_review(r) for r in node["reviews"]["nodes"] if r["submittedAt"]),
        approved_by_github=node["reviewDecision"] == "APPROVED",
        held_by_github=node["reviewDecision"] not in ("APPROVED", None),
        unresolved_threads=_unresolved(node.get("reviewThreads")),
        merge_queue=bool(node.get("isMergeQueueEnabled")),
        retargets=tuple(map(_retarget, nodes(node, "retargets"))),
        force_push=forced[-1] if forced else None,
        checks=found_checks,
        blocked_twins=tuple(
            t["number"]
            for t in twins
            if (t["state"], t["reviewDecision"]) == ("OPEN", "CHANGES_REQUESTED")
        ),
        proposed_elsewhere=any(twin["baseRefName"] != node["baseRefName"] for twin in twins),
        default_branch=trunk(needed(repository, "defaultBranchRef")),
        allowed_methods=tuple(method for method, flag in METHOD_FLAGS.items() if repository[flag]),
        message_settings=MessageSettings(
            **{name: repository[key] for name, key in MESSAGE_FIELDS.items() if repository.get(key)}
        ),
        author_emails=_author_emails(node),
        unattributed=_may_be_unattributed(node),
        base_rewrites=tuple(
            Rewrite(epoch(n["createdAt"]), n["beforeCommit"] and n["beforeCommit"]["oid"])
            for n in nodes(node, "baseRewrites")
        ),
    )


def _unresolved(threads: Json | None) -> int | None:
    listed = threads["nodes"] if threads else None
    return None if listed is None else sum(not (it and it["isResolved"]) for it in listed)


def _may_be_unattributed(pull: Json) -> bool:
    authors = [it["commit"]["author"] for it in spare_nodes(pull, "written")]
    is_whole = 0 < len(authors) < 100  # the query asks for one page
    return not (is_whole and all(author and author["user"] for author in authors))


def _author_emails(pull: Json) -> frozenset[str]:
    author = actor(pull["author"])
    writers = [
        it["commit"]["author"] for it in spare_nodes(pull, "written") if it["commit"]["author"]
    ]
    return frozenset(
        writer["email"].lower()
        for writer in writers
        if author and writer["email"] and (writer["user"] or {}).get("databaseId") == author.id
    )


def _review(node: Json) -> Review:
    return Review(
        id=int(needed(node, "fullDatabaseId")),
        author=actor(node["author"]),
        state=node["state"],
        at=epoch(node["submittedAt"]),
        commit=node["commit"] and node["commit"]["oid"],
        by_writer=node["authorCanPushToRepository"],
    )


def _retarget(node: Json) -> Retarget:
    return Retarget(
        at=epoch(node["createdAt"]),
        actor=actor(node["actor"]),
        previous=node["previousRefName"],
        current=node["currentRefName"],
        automatic=node["__typename"] == "AutomaticBaseChangeSucceededEvent",
    )


def _origin(suite: Json) -> Json:
    """A check's suite, App and workflow. GraphQL hides a private App, leaving only the suite."""
    app, run = suite.get("app") or {}, suite["workflowRun"]
    origin = {
        "suite_id": needed(suite, "databaseId"),
        "app_id": app.get("databaseId"),
        "app_slug": ACTIONS if run else app.get("slug", ""),
    }
    if run:
        origin |= {
            "workflow": run["workflow"]["name"],
            "workflow_id": needed(run["workflow"], "databaseId"),
            "workflow_run_id": needed(run, "databaseId"),
            "event": run["event"],
        }
    return origin


def _word(node: Json) -> str:
    """The conclusion once completed, or else the status. A rerun can keep its old conclusion."""
    word: str = (node["status"] == "COMPLETED" and node["conclusion"]) or node["status"]
    return word.lower()


def _run(node: Json) -> Check:
    return Check(
        kind="run",
        id=needed(node, "databaseId"),
        name=node["name"],
        state=check_state(_word(node)),
        conclusion=_word(node),
        url=node.get("permalink") or "",
        started_at=epoch(node["startedAt"]),
        changed_at=epoch(node["completedAt"] or node["startedAt"]),
        **_origin(node["checkSuite"]),
    )


def _status(node: Json) -> Check:
    creator = actor(node["creator"])
    return Check(
        kind="status",
        name=node["context"],
        state=check_state(node["state"]),
        conclusion=node["state"].lower(),
        url=node.get("targetUrl") or "",
        started_at=epoch(node["createdAt"]),
        changed_at=epoch(node["createdAt"]),
        app_slug=creator.login.removesuffix("[bot]") if creator and creator.is_bot else "",
    )


def _workflow(suite: Json) -> Check:
    run = suite["workflowRun"]
    return Check(
        kind="workflow",
        id=run["databaseId"],
        name=run["workflow"]["name"],
        state=workflow_state(_word(suite)),
        conclusion=_word(suite),
        url=run.get("url") or "",
        started_at=epoch(suite["createdAt"]),
        changed_at=epoch(suite["updatedAt"]),
        **_origin(suite),
    )
