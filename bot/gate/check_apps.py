"""Which App a check comes from, where a rule asks and GitHub keeps the App private."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from bot.facts import App, Check, RequiredCheck, Rules
from bot.gate.checks import Wanted
from bot.gate.reasons import AppUnknown, Reason

ANOTHER_APP = 0  # in place of an id: not known, but not the App that the rule asks for


def pins_on(check: Check, wanted: Iterable[Wanted | RequiredCheck]) -> set[int]:
    """The Apps from which a check of this name is required."""
    name = check.name.casefold()
    return {each.app_id for each in wanted if each.app_id and each.name.casefold() == name}


def lacks_app(check: Check) -> bool:
    """Whether an App reported the check and its id is unknown. A person's status has no App."""
    from_an_app = check.kind == "run" or (check.kind == "status" and bool(check.app_slug))
    return from_an_app and check.app_id is None


def app_among(check: Check, suites: Mapping[int, App]) -> int | None:
    """Find a check's App: a run's by its suite, and a status's by the slug of any suite."""
    if check.kind == "run":
        return app.id if (app := suites.get(check.suite_id or 0)) else None
    return next((app.id for app in suites.values() if app.slug == check.app_slug), None)


def presumed_app(
    pins: Collection[int], suites: Mapping[int, App], unenforced: Collection[int]
) -> int | None:
    """Guess the App of a status: the required one, provided that GitHub will verify that."""
    possible = set(pins) - {app.id for app in suites.values()}
    return min(possible.difference(unenforced), default=None) if possible else ANOTHER_APP


def also_reported(status: Check, heads: Iterable[Sequence[Check]]) -> bool:
    """Whether the same App posted it on each of these PRs. GitHub checks no candidate's source."""
    source = status.name.casefold(), status.app_slug
    return all(any((it.name.casefold(), it.app_slug) == source for it in head) for head in heads)


def unproven_sources(checks: Sequence[Check], rules: Rules) -> list[Reason]:
    known = {(check.name.casefold(), check.app_id) for check in checks}
    return [
        AppUnknown(check.name, check.app_slug)
        for check in checks
        if check.kind == "status" and lacks_app(check)
        if any((check.name.casefold(), pin) not in known for pin in pins_on(check, rules.checks))
    ]
