"""Keeps a commit's stored checks current from webhooks, which come late, twice or out of order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from bot.facts import ACTIONS, Check, CheckCounts
from bot.gate.checks import CheckPolicy


def with_events(known: Sequence[Check], events: Iterable[Check]) -> tuple[Check, ...]:
    merged = {_identity(check): check for check in known}
    for event in events:
        old = merged.get(_identity(event))
        if old is None or _is_newer(event, old):
            merged[_identity(event)] = event
    # A check run's webhook does not name its workflow.
    flows = {check.suite_id: check for check in merged.values() if check.kind == "workflow"}
    named = (
        replace(
            check,
            workflow=flow.workflow,
            workflow_id=flow.workflow_id,
            workflow_run_id=flow.workflow_run_id,
            event=flow.event,
        )
        if check.kind == "run" and not check.workflow and (flow := flows.get(check.suite_id))
        else check
        for check in merged.values()
    )
    # GitHub leaves most jobs of other events off a PR. Only a reading can say which it shows.
    shown = set(map(_identity, known))
    return tuple(
        check
        for check in named
        if not (check.kind == "run" and check.is_from_another_event)
        or check.finished
        or _identity(check) in shown
    )


def unidentified(checks: Iterable[Check], policy: CheckPolicy) -> list[Check]:
    """Checks that cannot be judged until it is known which workflow or App they come from."""
    bound = {wanted.name.casefold() for wanted in policy.wanted if wanted.app_id}
    return [
        check
        for check in checks
        if (check.kind == "run" and check.app_slug == ACTIONS and not check.workflow)
        or (check.kind == "status" and check.app_slug and check.name.casefold() in bound)
    ]


def looks_stale(known: Sequence[Check], actual: CheckCounts) -> bool:
    """Whether a webhook may have been lost. GitHub's counts leave out whole workflow runs."""
    jobs = [check for check in known if check.kind != "workflow"]
    unfinished = sum(not check.finished for check in jobs)
    if (
        CheckCounts(len(jobs), unfinished, sum(check.state == "failure" for check in jobs))
        != actual
    ):
        return True
    awaited = (check for check in known if not check.is_own and not check.is_from_another_event)
    pending = {check.kind for check in awaited if check.state == "pending"}
    return pending == {"workflow"}


def _identity(check: Check) -> tuple[str, object]:
    return check.kind, check.name.casefold() if check.kind == "status" else check.id


def _is_newer(event: Check, old: Check) -> bool:
    return (event.changed_at, event.finished) >= (old.changed_at, old.finished) or (
        event.kind == "run" and event.finished and not old.finished
    )
