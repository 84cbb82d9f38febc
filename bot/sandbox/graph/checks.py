"""GraphQL's view of checks. A field is a value, or a function of the field's arguments."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from bot.sandbox import auth, guards
from bot.sandbox.errors import NOT_ACCESSIBLE, ApiError
from bot.sandbox.graph.paging import Info, page
from bot.sandbox.model import HEADS, Account, Actor, CheckRun, Json, Pull, Repo, Status, Suite
from bot.sandbox.render import checks as render
from bot.sandbox.rules import PASSING, answers
from bot.sandbox.world import World, iso


def account(it: Account | None) -> Json | None:
    if not it or it.deleted:
        return None
    login = it.login.removesuffix("[bot]")
    return {"__typename": it.type, "id": it.node_id, "login": login, "databaseId": it.id}


def suite(world: World, actor: Actor, it: Suite) -> Json:
    def app(_: Info) -> Json:
        if not it.app.is_seen_by(actor):
            raise ApiError(403, NOT_ACCESSIBLE)
        return {"databaseId": it.app.id, "slug": it.app.slug, "name": it.app.slug}

    def workflow_run(_: Info) -> Json | None:
        if not (run := it.run):
            return None
        auth.require(actor, it.repo, "actions:read")
        return {
            "databaseId": run.id,
            "event": run.event,
            "runNumber": run.number,
            "url": render.run_page(world, run),
            "workflow": {"databaseId": run.workflow_id, "name": run.name},
        }

    return {
        "__typename": "CheckSuite",
        "id": it.node_id,
        "databaseId": it.id,
        "app": app,
        "status": lambda _: it.status.upper(),
        "conclusion": lambda _: it.conclusion and it.conclusion.upper(),
        "createdAt": iso(it.created_at),
        "updatedAt": iso(it.updated_at),
        "workflowRun": workflow_run,
    }


def _context(world: World, actor: Actor, repo: Repo, it: CheckRun | Status) -> Json:
    def is_required(_: Info, pullRequestId: str = "", pullRequestNumber: int = 0) -> bool:
        pull = world.nodes.get(pullRequestId) or repo.issues.get(pullRequestNumber)
        if not isinstance(pull, Pull):
            raise ApiError(422, "A pull request ID or pull request number is required.")
        binding = guards.binding(repo, HEADS + pull.base)
        listed = (rule.parameters.get("required_status_checks", ()) for rule in binding)
        return any(answers(world, it, required) for each in listed for required in each)

    if isinstance(it, Status):
        return {
            "__typename": "StatusContext",
            "isRequired": is_required,
            "context": it.context,
            "state": it.state.upper(),
            "description": it.description,
            "createdAt": iso(it.created_at),
            "targetUrl": it.target_url,
            "creator": account(it.creator),
        }
    return {
        **it.output,
        "__typename": "CheckRun",
        "isRequired": is_required,
        "databaseId": it.id,
        "name": it.name,
        "status": it.status.upper(),
        "conclusion": it.conclusion and it.conclusion.upper(),
        "startedAt": iso(it.started_at),
        "completedAt": iso(it.completed_at),
        "permalink": render.check_page(world, it),
        "detailsUrl": it.details_url or render.check_page(world, it),
        "checkSuite": lambda _: suite(world, actor, it.suite),
    }


def _counts(states: Iterable[str]) -> list[Json]:
    return [{"state": state.upper(), "count": n} for state, n in sorted(Counter(states).items())]


def rollup(world: World, actor: Actor, repo: Repo, sha: str) -> Json | None:
    checks, statuses = repo.latest_checks(sha), repo.latest_statuses(sha)
    rows: list[CheckRun | Status] = [*checks, *statuses]
    if not rows:
        return None

    def contexts(info: Info, **paging: Any) -> Json:
        return page(info, rows, lambda row: _context(world, actor, repo, row), **paging) | {
            "checkRunCountsByState": _counts(each.conclusion or each.status for each in checks),
            "statusContextCountsByState": _counts(each.state for each in statuses),
        }

    results = {each.conclusion or "pending" for each in checks} | {each.state for each in statuses}
    open_results = results - set(PASSING)
    state = "FAILURE" if open_results - {"pending"} else "PENDING" if open_results else "SUCCESS"
    return {"state": state, "contexts": contexts}
