"""Check runs, check suites and commit statuses."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from bot.sandbox import checks, events
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, found, invalid
from bot.sandbox.model import App, CheckRun, Json, Status, Suite
from bot.sandbox.render import checks as render
from bot.sandbox.render import repos

LongText = Annotated[str, Meta(max_length=65535)]
Conclusion = Literal[
    "action_required", "cancelled", "failure", "neutral", "success", "skipped", "timed_out"
]


class Annotation(Body):
    path: str
    start_line: int
    end_line: int
    annotation_level: Literal["notice", "warning", "failure"]
    message: str
    start_column: int | None = None
    end_column: int | None = None
    title: str | None = None
    raw_details: str | None = None


class Output(Body):
    summary: LongText
    title: str | None = None
    text: LongText | None = None
    annotations: Annotated[list[Annotation], Meta(max_length=50)] | None = None


class CheckUpdate(Body, kw_only=True):
    name: str | None = None
    head_sha: str | None = None
    status: Literal["queued", "in_progress", "completed"] | None = None
    conclusion: Conclusion | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    details_url: str | None = None
    external_id: str | None = None
    output: Output | None = None
    actions: Annotated[list[dict[str, str]], Meta(max_length=3)] | None = None


class NewStatus(Body):
    state: Literal["error", "failure", "pending", "success"]
    context: str = "default"
    description: Annotated[str, Meta(max_length=140)] | None = None
    target_url: str | None = None


def _reporter(call: Call, body: CheckUpdate) -> App:
    if not call.actor.app:
        raise ApiError(403, "You must authenticate via a GitHub App.")
    if (body.status == "completed" or body.completed_at) and not body.conclusion:
        raise ApiError(422, 'Invalid request.\n\n"conclusion" wasn\'t supplied.')
    return call.actor.app


def _update(call: Call, check: CheckRun, body: CheckUpdate, created: bool) -> Json:
    check.name = body.name or check.name
    check.details_url = body.details_url or check.details_url
    check.external_id = body.external_id or check.external_id
    if body.started_at:
        check.started_at = int(body.started_at.timestamp())
    if body.output:
        check.output |= body.output.given()
        check.annotations += msgspec.to_builtins(check.output.pop("annotations", []))
    conclusion = body.conclusion or (None if body.status else check.conclusion)
    checks.advance(call.world, check, body.status or check.status, conclusion, created)
    if body.completed_at:
        check.completed_at = int(body.completed_at.timestamp())
    return render.check(call.world, check)


@route("POST ~/check-runs", "checks:write", status=201)
def create_check(call: Call, body: CheckUpdate) -> Json:
    app, repo = _reporter(call, body), call.repo
    if not body.name or not body.head_sha:
        raise ApiError(422, 'Invalid request.\n\n"name" and "head_sha" are required.')
    sha = call.commit(body.head_sha)
    suite = checks.suite_of(repo, app, sha) or checks.new_suite(call.world, repo, app, sha, None)
    return _update(call, checks.add(call.world, suite, body.name), body, created=True)


@route("PATCH ~/check-runs/{id}", "checks:write")
def update_check(call: Call, body: CheckUpdate) -> Json:
    check = found(call.repo.checks.get(call.id))
    if _reporter(call, body) is not check.suite.app:
        raise ApiError(403, "Check runs can only be modified by the GitHub App that created them.")
    return _update(call, check, body, created=False)


@route("GET ~/check-runs/{id}", "checks:read")
def get_check(call: Call) -> Json:
    return render.check(call.world, found(call.repo.checks.get(call.id)))


@route("POST ~/check-runs/{id}/rerequest", "checks:write", status=201)
def rerequest_check(call: Call) -> Json:
    check = found(call.repo.checks.get(call.id))
    if call.actor.app not in (None, check.suite.app):
        raise ApiError(403, "This check run does not belong to the authenticated GitHub App.")
    if check.suite.app is call.world.app:
        events.check(call.world, check, "rerequested")
    return {}


@route("GET ~/check-runs/{id}/annotations", "checks:read")
def list_annotations(call: Call) -> list[Json]:
    check = found(call.repo.checks.get(call.id))
    blobs = f"{repos.web(call.world, call.repo)}/blob/{check.suite.sha}/"
    return [each | {"blob_href": blobs + each["path"]} for each in call.page(check.annotations)]


def _suites(call: Call) -> list[Suite]:
    suites = call.repo.suites.get(call.commit(call.args["ref"]), [])
    return [suite for suite in suites if call.matches(app_id=suite.app.id)]


def _checks(call: Call, suites: list[Suite]) -> Json:
    rows = [
        check
        for suite in suites
        for check in (suite.latest if call.matches(filter="latest") else suite.checks)
        if call.matches(check_name=check.name, status=check.status)
    ]
    rows.sort(key=lambda check: -check.id)
    shown = [render.check(call.world, check) for check in call.page(rows)]
    return {"total_count": len(rows), "check_runs": shown}


@route("GET ~/commits/{ref*}/check-runs", "checks:read", query="check_name status filter app_id")
def list_checks(call: Call) -> Json:
    return _checks(call, _suites(call))


@route("GET ~/check-suites/{id}/check-runs", "checks:read", query="check_name status filter")
def list_suite_checks(call: Call) -> Json:
    suites = (each for group in call.repo.suites.values() for each in group if each.id == call.id)
    return _checks(call, [found(next(suites, None))])


@route("GET ~/commits/{ref*}/check-suites", "checks:read", query="app_id")
def list_suites(call: Call) -> Json:
    suites, home = _suites(call), {"repository": repos.repository(call.world, call.repo)}
    shown = [render.suite(call.world, suite) | home for suite in call.page(suites)]
    return {"total_count": len(suites), "check_suites": shown}


@route("POST ~/statuses/{sha}", "statuses:write", status=201)
def create_status(call: Call, body: NewStatus) -> Json:
    world, repo, sha = call.world, call.repo, call.commit(call.args["sha"])
    history = repo.statuses.setdefault(sha, [])
    if sum(each.context.lower() == body.context.lower() for each in history) >= 1000:
        raise invalid("Status", "This SHA and context has reached the maximum number of statuses.")
    status = Status(
        world.next_id(),
        call.user,
        body.context,
        body.state,
        body.description,
        body.target_url,
        world.now(),
    )
    history.append(status)
    events.status(world, repo, sha, status)
    return render.status(world, repo, sha, status)


@route("GET ~/commits/{ref*}/statuses", "statuses:read")
def list_statuses(call: Call) -> list[Json]:
    sha = call.commit(call.args["ref"])
    rows = call.page(reversed(call.repo.statuses.get(sha, [])))
    return [render.status(call.world, call.repo, sha, each) for each in rows]


@route("GET ~/commits/{ref*}/status", "statuses:read")
def get_combined_status(call: Call) -> Json:
    world, repo, sha = call.world, call.repo, call.commit(call.args["ref"])
    latest, url = repo.latest_statuses(sha), f"{repos.api(world, repo)}/commits/{sha}"
    states = {each.state for each in latest}
    unless_failed = "success" if states == {"success"} else "pending"
    return {
        "state": "failure" if states & {"error", "failure"} else unless_failed,
        "sha": sha,
        "total_count": len(latest),
        "statuses": [render.status(world, repo, sha, each) for each in call.page(latest)],
        "repository": repos.repository(world, repo),
        "commit_url": url,
        "url": url + "/status",
    }
