"""Finds out which Apps reported the checks that a rule wants from one App only."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from bot.facts import App, Check, RequiredCheck, Rules
from bot.gate.check_apps import also_reported, app_among, lacks_app, pins_on, presumed_app
from bot.gate.checks import Wanted
from bot.github.client import RepositoryClient


async def with_apps(
    github: RepositoryClient,
    commit: str,
    checks: Sequence[Check],
    wanted: Sequence[Wanted | RequiredCheck],
    rules: Rules | None,
    seen: Sequence[Check],
    app_id: Callable[[str], Awaitable[int | None]],
    heads: Sequence[Sequence[Check]] = (),
) -> tuple[Check, ...]:
    """Fill in the checks' Apps. GitHub is asked only if neither `seen` nor `app_id` tells.

    For a candidate, `heads` has the checks of each PR that it would land.
    """
    suites = {it.suite_id: App(it.app_id, it.app_slug) for it in seen if it.suite_id and it.app_id}
    bypassed = [it for it in rules.checks if not it.binds_app] if rules else []
    has_asked, ids = False, {}
    for check in checks:
        if not lacks_app(check) or not (pins := pins_on(check, wanted)):
            continue
        found = app_among(check, suites)
        if found is None and check.kind == "status":
            found = await app_id(check.app_slug)
        if found is None and not has_asked:
            suites, has_asked = await github.suite_apps(commit), True
            found = app_among(check, suites)
        if found is None and check.kind == "status" and also_reported(check, heads):
            found = presumed_app(pins, suites, pins_on(check, bypassed))
        ids[check] = found
    return tuple(replace(it, app_id=ids[it]) if it in ids else it for it in checks)
