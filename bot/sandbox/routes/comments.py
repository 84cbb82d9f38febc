"""Comments on issues and pull requests, and reactions to them."""

from collections.abc import Iterable
from typing import Literal

from bot.sandbox import auth, events
from bot.sandbox.api import Body, Call, Reply, route
from bot.sandbox.errors import ApiError, found, invalid
from bot.sandbox.model import Comment, Json
from bot.sandbox.render import accounts
from bot.sandbox.render import issues as render
from bot.sandbox.routes.issues import READ, WRITE, since
from bot.sandbox.world import iso

FIRST_ID = 2**32  # GitHub's comment ids have outgrown 32 bits


class CommentText(Body):
    body: str

    def checked(self) -> str:
        if not self.body.strip():
            raise invalid("IssueComment", "Body cannot be blank")
        if len(self.body) > 65536:
            raise invalid("IssueComment", "Body is too long (maximum is 65536 characters)")
        return self.body


class Reaction(Body):
    content: Literal["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"]


def _comment(call: Call, editing: bool = False) -> Comment:
    comment = found(call.repo.comments.get(call.id))
    if editing and comment.user is not call.user:
        auth.require(call.actor, call.repo, WRITE)
    return comment


def _listed(call: Call, comments: Iterable[Comment]) -> list[Json]:
    start = since(call)
    rows = [each for each in comments if (each.edited_at or each.created_at) >= start]
    if call.query.get("sort") == "updated":
        rows.sort(key=lambda each: each.edited_at or each.created_at)
    if "sort" in call.query and call.query.get("direction") == "desc":
        rows.reverse()
    return [render.comment(call.world, each) for each in call.page(rows)]


@route("GET ~/issues/comments", READ, query="since sort direction")
def list_repository_comments(call: Call) -> list[Json]:
    return _listed(call, call.repo.comments.values())


@route("GET ~/issues/{number}/comments", READ, query="since")
def list_comments(call: Call) -> list[Json]:
    return _listed(call, call.issue.comments)


@route("POST ~/issues/{number}/comments", WRITE, role="read", status=201)
def create_comment(call: Call, body: CommentText) -> Json:
    world, issue = call.world, call.issue
    if len(issue.comments) >= 2500:
        raise ApiError(403, "Commenting is disabled on issues with more than 2500 comments")
    comment = Comment(FIRST_ID + world.next_id(), issue, call.user, body.checked(), world.now())
    issue.comments.append(comment)
    call.repo.comments[comment.id], issue.updated_at = comment, world.now()
    events.comment(world, call.user, comment, "created")
    return render.comment(world, comment)


@route("GET ~/issues/comments/{id}", READ)
def get_comment(call: Call) -> Json:
    return render.comment(call.world, _comment(call))


@route("PATCH ~/issues/comments/{id}", WRITE, role="read")
def edit_comment(call: Call, body: CommentText) -> Json:
    comment = _comment(call, editing=True)
    changes = {"body": {"from": comment.body}}
    comment.body = body.checked()
    comment.edited_at = comment.issue.updated_at = call.world.now()
    events.comment(call.world, call.user, comment, "edited", changes=changes)
    return render.comment(call.world, comment)


@route("DELETE ~/issues/comments/{id}", WRITE, role="read", status=204)
def delete_comment(call: Call) -> None:
    comment = _comment(call, editing=True)
    comment.issue.comments.remove(call.repo.comments.pop(comment.id))
    comment.issue.updated_at = call.world.now()
    events.comment(call.world, call.user, comment, "deleted")


@route("GET ~/issues/comments/{id}/reactions", READ)
def list_reactions(call: Call) -> list[Json]:
    return call.page(_comment(call).reactions.values())


@route("POST ~/issues/comments/{id}/reactions", WRITE, role="read")
def react(call: Call, body: Reaction) -> Reply:
    world, reactions, key = call.world, _comment(call).reactions, (call.user, body.content)
    if key in reactions:
        return Reply(200, reactions[key])
    number = world.next_id()
    reactions[key] = {
        "id": number,
        "node_id": f"Reaction_{number}",
        "user": accounts.user(world, call.user),
        "content": body.content,
        "created_at": iso(world.now()),
    }
    return Reply(201, reactions[key])
