"""The fields of `details.graphql`, each set to be merged into its node."""

from collections import Counter
from functools import partial
from typing import Any

from bot.sandbox import auth, button
from bot.sandbox.graph.checks import account
from bot.sandbox.graph.paging import Info, connection, page
from bot.sandbox.model import Account, Actor, Comment, Json, Label, Pull, Repo, Review, Team
from bot.sandbox.render import issues as render
from bot.sandbox.render.repos import web
from bot.sandbox.world import World, iso

TEMPLATES = "pull_request_template.md", "PULL_REQUEST_TEMPLATE.md"
THUMBS = {"+1": "THUMBS_UP", "-1": "THUMBS_DOWN"}


def label(it: Label) -> Json:
    return {"id": it.node_id, "name": it.name, "color": it.color, "description": it.description}


def _person(it: Account) -> Json:
    return account(it) or {}


def _reviewer(it: Account | Team) -> Json:
    if isinstance(it, Account):
        return {"requestedReviewer": account(it)}
    team = {"__typename": "Team", "name": it.slug, "slug": it.slug, "organization": account(it.org)}
    return {"requestedReviewer": team}


def repository(world: World, actor: Actor, it: Repo) -> Json:
    def labels(info: Info, orderBy: Json | None = None, **paging: Any) -> Json:
        rows, order = list(it.labels.values()), orderBy or {}
        if order.get("field") == "NAME":
            rows.sort(key=lambda row: row.name.lower())
        return page(info, rows[:: -1 if order.get("direction") == "DESC" else 1], label, **paging)

    def templates(_: Info) -> list[Json]:
        tip = it.tip(it.default_branch)
        texts = {name: tip and it.git.text(tip, f".github/{name}") for name in TEMPLATES}
        return [{"filename": name, "body": text} for name, text in texts.items() if text]

    return {
        "pullRequestTemplates": templates,
        "owner": lambda _: account(it.owner),
        "url": web(world, it),
        "description": it.description,
        "hasIssuesEnabled": True,
        "hasWikiEnabled": False,
        "viewerPermission": lambda _: None if actor.app else it.role(actor.account).upper(),
        "label": lambda _, name: (found := it.labels.get(name.lower())) and label(found),
        "labels": labels,
        "assignableUsers": connection(
            lambda: [
                u for u in world.accounts.values() if u.type == "User" and it.lets(u, "write")
            ],
            _person,
        ),
    }


def pull(world: World, actor: Actor, it: Pull) -> Json:
    def files() -> list[Json]:
        return render.pull_files(world, it)

    def message(part: int, _: Info, mergeType: str = "MERGE") -> str:
        return button.default_message(it, mergeType.lower())[part]

    return {
        "viewerMergeHeadlineText": partial(message, 0),
        "viewerMergeBodyText": partial(message, 1),
        "additions": lambda _: sum(file["additions"] for file in files()),
        "deletions": lambda _: sum(file["deletions"] for file in files()),
        "changedFiles": lambda _: len(files()),
        "files": connection(files, lambda file: file | {"path": file["filename"]}),
        "closed": it.state == "closed",
        "mergedAt": lambda _: iso(it.closed_at) if it.merged else None,
        "isInMergeQueue": False,
        "headRepositoryOwner": lambda _: (
            account(it.head_repo.owner) if auth.can_see(actor, it.head_repo) else None
        ),
        "reactionGroups": [],
        "assignees": connection(lambda: [u for u in it.assignees if not u.deleted], _person),
        "projectCards": connection(list, dict),
        "reviewRequests": connection(lambda: it.requested, _reviewer),
    }


def comment(actor: Actor, it: Comment) -> Json:
    def reactions(_: Info) -> list[Json]:
        counts = Counter(THUMBS.get(content, content.upper()) for _, content in it.reactions)
        return [{"content": name, "users": {"totalCount": n}} for name, n in counts.items()]

    return {
        "id": it.node_id,
        "authorAssociation": lambda _: render.association(it.issue.repo, it.user),
        "includesCreatedEdit": it.edited_at is not None,
        "isMinimized": False,
        "reactionGroups": reactions,
        "viewerDidAuthor": it.user is actor.account,
    }


def review(repo: Repo, it: Review) -> Json:
    association = render.association(repo, it.user)
    return {"id": it.node_id, "authorAssociation": association, "reactionGroups": []}
