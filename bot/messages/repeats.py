"""The reply to `merge` on a PR that is in the queue already."""

from __future__ import annotations

from dataclasses import dataclass

from bot.commands.model import Merge
from bot.messages.reasons import names
from bot.messages.text import code, short


@dataclass(frozen=True, slots=True)
class Requested:
    options: Merge
    ignored: frozenset[str]
    priority: int
    commander: str


def repeated(head: str, before: Requested, after: Requested) -> str:
    changes = []
    if (checks := _checks(after)) != _checks(before):
        changes.append(f"It was {_checks(before)}, and is now {checks}.")
    if after.priority != before.priority:
        place = f"Its priority is now {after.priority}."
        changes.append("It moves to the front." if after.options.force else place)
    if after.commander != before.commander:
        changes.append(f"It now lands with the rights of {code(after.commander)}.")
    stays = ", and keeps its place" * (after.priority == before.priority)
    return (
        f"{short(head)} is already being merged{stays}. {' '.join(changes) or 'Nothing changed.'}"
    )


def _checks(requested: Requested) -> str:
    if requested.options.force:
        return "a forced merge, which skips CI"
    if requested.options.green:
        return "a merge that needs every check green"
    if requested.ignored:
        return f"a merge that excuses {names(sorted(requested.ignored), 30)}"
    return "a plain merge"
