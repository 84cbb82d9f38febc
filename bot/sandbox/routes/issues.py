"""Issues and labels. The routes of an issue serve pull requests too."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal, TypeVar

from msgspec import Meta

from bot.sandbox import auth, issues, pulls
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, found, invalid
from bot.sandbox.model import Issue, Json, Label, Pull
from bot.sandbox.render import accounts
from bot.sandbox.render import issues as render

AnyIssue = TypeVar("AnyIssue", bound=Issue)
Title = Annotated[str, Meta(min_length=1, max_length=256)]
Text = Annotated[str, Meta(max_length=65536)]
LabelName = Annotated[str, Meta(min_length=1, max_length=50)]
READ, WRITE = "issues|pull_requests:read", "issues|pull_requests:write"


class NewIssue(Body):
    title: Title
    body: Text | None = None
    labels: list[LabelName] | None = None


class IssueEdit(Body):
    title: Title | None = None
    body: Text | None = None
    state: Literal["open", "closed"] | None = None
    state_reason: Literal["completed", "not_planned", "duplicate", "reopened"] | None = None
    labels: list[LabelName] | None = None


class NewLabel(Body):
    name: LabelName
    color: str = "ededed"
    description: str | None = None


class LabelEdit(Body):
    new_name: LabelName | None = None
    color: str | None = None
    description: str | None = None


class Assignees(Body):
    assignees: list[str]


class Labels(Body):
    labels: list[LabelName]


def since(call: Call) -> float:
    try:
        time = datetime.fromisoformat(call.query.get("since", "1970-01-01"))
    except ValueError:
        raise invalid("Issue", "since must be an ISO 8601 time") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def listed(call: Call, rows: Iterable[AnyIssue]) -> list[AnyIssue]:
    """The page asked for, by `state`, `sort` and `direction`."""
    state, by_update = call.query.get("state", "open"), call.query.get("sort") == "updated"
    ordered = sorted(
        (each for each in rows if state in ("all", each.state)),
        key=lambda each: (each.updated_at if by_update else 0, each.number),
        reverse=call.query.get("direction") != "asc",
    )
    return call.page(ordered)


def require_author_or(call: Call, issue: Issue, role: str) -> None:
    if call.user is not issue.user:
        needs = "pull_requests:write" if isinstance(issue, Pull) else "issues:write"
        auth.require(call.actor, call.repo, needs, role)


@route("GET ~/issues", "issues:read", query="state labels sort direction since creator")
def list_issues(call: Call) -> list[Json]:
    labels, start = set(filter(None, call.query.get("labels", "").lower().split(","))), since(call)
    rows = (
        each
        for each in call.repo.issues.values()
        if labels <= {label.name.lower() for label in each.labels}
        and each.updated_at >= start
        and call.matches(creator=each.user.login)
    )
    return [render.issue(call.world, each) for each in listed(call, rows)]


@route("POST ~/issues", "issues:write", role="read", status=201)
def create_issue(call: Call, body: NewIssue) -> Json:
    world, repo, now = call.world, call.repo, call.world.now()
    issue = Issue(
        world.next_id(),
        repo=repo,
        number=len(repo.issues) + 1,
        user=call.user,
        title=body.title,
        body=body.body,
        created_at=now,
        updated_at=now,
    )
    repo.issues[issue.number] = issue
    issues.changed(world, call.user, issue, "opened")
    if call.actor.app or repo.lets(call.user, "write"):  # other people's labels are dropped
        issues.set_labels(world, call.user, issue, body.labels or [])
    return render.issue(world, issue)


@route("GET ~/issues/{number}", READ)
def get_issue(call: Call) -> Json:
    return render.issue(call.world, call.issue)


@route("PATCH ~/issues/{number}", WRITE, role="read")
def edit_issue(call: Call, body: IssueEdit) -> Json:
    world, issue = call.world, call.issue
    require_author_or(call, issue, "triage")
    pulls.set_state(world, call.user, issue, body.state)
    issues.edit(world, call.user, issue, title=body.title, body=body.body)
    if body.labels is not None and (call.actor.app or call.repo.lets(call.user, "triage")):
        issues.set_labels(world, call.user, issue, body.labels)
    return render.issue(world, issue)


def _labels(call: Call, labels: Iterable[Label]) -> list[Json]:
    return [render.label(call.world, call.repo, label) for label in labels]


def _label(call: Call) -> Label:
    return found(call.repo.labels.get(call.args["name"].lower()), "Label does not exist")


def _require_unused(call: Call, name: str, by_other_than: Label | None = None) -> None:
    if call.repo.labels.get(name.lower()) not in (None, by_other_than):
        errors = [{"resource": "Label", "code": "already_exists", "field": "name"}]
        raise ApiError(422, "Validation Failed", errors=errors)


def _set(call: Call, names: list[str]) -> list[Json]:
    issues.set_labels(call.world, call.user, call.issue, names)
    return _labels(call, call.issue.labels)


@route("GET ~/labels", READ)
def list_labels(call: Call) -> list[Json]:
    return _labels(call, call.page(call.repo.labels.values()))


@route("POST ~/labels", WRITE, status=201)
def create_label(call: Call, body: NewLabel) -> Json:
    _require_unused(call, body.name)
    label = issues.label_named(call.world, call.repo, body.name)
    label.color, label.description = body.color, body.description
    return render.label(call.world, call.repo, label)


@route("GET ~/labels/{name*}", READ)
def get_label(call: Call) -> Json:
    return render.label(call.world, call.repo, _label(call))


@route("PATCH ~/labels/{name*}", WRITE)
def edit_label(call: Call, body: LabelEdit) -> Json:
    label, labels = _label(call), call.repo.labels
    name = body.new_name or label.name
    _require_unused(call, name, label)
    labels[name.lower()] = labels.pop(label.name.lower())
    label.name, label.color = name, body.color or label.color
    label.description = label.description if body.description is None else body.description
    return render.label(call.world, call.repo, label)


@route("DELETE ~/labels/{name*}", WRITE, status=204)
def delete_label(call: Call) -> None:
    label = _label(call)
    for issue in call.repo.issues.values():
        kept = [each.name for each in issue.labels if each is not label]
        issues.set_labels(call.world, call.user, issue, kept)
    del call.repo.labels[label.name.lower()]


@route("GET ~/issues/{number}/labels", READ)
def list_issue_labels(call: Call) -> list[Json]:
    return _labels(call, call.page(call.issue.labels))


@route("POST ~/issues/{number}/labels", WRITE, role="triage")
def add_labels(call: Call, body: Labels | list[LabelName]) -> list[Json]:
    names = body.labels if isinstance(body, Labels) else body
    return _set(call, [label.name for label in call.issue.labels] + names)


@route("PUT ~/issues/{number}/labels", WRITE, role="triage")
def replace_labels(call: Call, body: Labels | list[LabelName]) -> list[Json]:
    return _set(call, body.labels if isinstance(body, Labels) else body)


@route("DELETE ~/issues/{number}/labels", WRITE, role="triage", status=204)
def clear_labels(call: Call) -> None:
    _set(call, [])


@route("DELETE ~/issues/{number}/labels/{name*}", WRITE, role="triage")
def remove_label(call: Call) -> list[Json]:
    if (label := _label(call)) not in call.issue.labels:
        raise ApiError(404, "Label does not exist")
    return _set(call, [each.name for each in call.issue.labels if each is not label])


def _assign(call: Call, logins: list[str], assigned: bool) -> Json:
    """Those who cannot be assigned are passed over in silence."""
    world, issue = call.world, call.issue
    for user in filter(None, map(world.account, logins)):
        eligible = user is issue.user or call.repo.lets(user, "triage")
        if assigned != (user in issue.assignees) and (eligible or not assigned):
            (issue.assignees.append if assigned else issue.assignees.remove)(user)
            action = "assigned" if assigned else "unassigned"
            issues.changed(world, call.user, issue, action, assignee=accounts.user(world, user))
    return render.issue(world, issue)


@route("POST ~/issues/{number}/assignees", WRITE, role="triage", status=201)
def add_assignees(call: Call, body: Assignees) -> Json:
    return _assign(call, body.assignees, True)


@route("DELETE ~/issues/{number}/assignees", WRITE, role="triage")
def remove_assignees(call: Call, body: Assignees) -> Json:
    return _assign(call, body.assignees, False)
