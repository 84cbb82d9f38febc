"""GraphQL's view of checks. A field is a value, or a function of the field's arguments."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from bot.sandbox.graph.paging import Info, page
from bot.sandbox.model import Account, CheckRun, Json, Repo, Status, Suite
from bot.sandbox.render import checks as render
from bot.sandbox.rules import PASSING
from bot.sandbox.world import World, iso


def account(it: Account | None) -> Json | None:
    if not it or it.deleted:
        return None
    return {"__typename": it.type, "login": it.login.removesuffix("[bot]"), "databaseId": it.id}


def suite(world: World, it: Suite) -> Json:
    run = it.run
    return {
        "__typename": "CheckSuite",
        "id": it.node_id,
        "databaseId": it.id,
        "app": {"databaseId": it.app.id, "slug": it.app.slug, "name": it.app.slug},
        "status": lambda _: it.status.upper(),
        "conclusion": lambda _: it.conclusion and it.conclusion.upper(),
        "createdAt": iso(it.created_at),
        "updatedAt": iso(it.updated_at),
        "workflowRun": run
        and {
            "databaseId": run.id,
            "event": run.event,
            "runNumber": run.number,
            "url": render.run_page(world, run),
            "workflow": {"databaseId": run.workflow_id, "name": run.name},
        },
    }


def _context(world: World, it: CheckRun | Status) -> Json:
    if isinstance(it, Status):
        return {
            "__typename": "StatusContext",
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
        "databaseId": it.id,
        "name": it.name,
        "status": it.status.upper(),
        "conclusion": it.conclusion and it.conclusion.upper(),
        "startedAt": iso(it.started_at),
        "completedAt": iso(it.completed_at),
        "permalink": render.check_page(world, it),
        "detailsUrl": it.details_url,
        "checkSuite": lambda _: suite(world, it.suite),
    }


def _counts(states: Iterable[str]) -> list[Json]:
    return [{"state": state.upper(), "count": n} for state, n in sorted(Counter(states).items())]


def rollup(world: World, repo: Repo, sha: str) -> Json | None:
    checks, statuses = repo.latest_checks(sha), repo.latest_statuses(sha)
    rows: list[CheckRun | Status] = [*checks, *statuses]
    if not rows:
        return None

    def contexts(info: Info, **paging: Any) -> Json:
        return page(info, rows, lambda row: _context(world, row), **paging) | {
            "checkRunCountsByState": _counts(each.conclusion or each.status for each in checks),
            "statusContextCountsByState": _counts(each.state for each in statuses),
        }

    results = {each.conclusion or "pending" for each in checks} | {each.state for each in statuses}
    open_results = results - set(PASSING)
    state = "FAILURE" if open_results - {"pending"} else "PENDING" if open_results else "SUCCESS"
    return {"state": state, "contexts": contexts}
