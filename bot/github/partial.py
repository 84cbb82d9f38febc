"""Decides what a GraphQL answer with errors is still good for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bot.github.denials import field_denial, is_denial
from bot.github.documents import Document, Spare
from bot.github.errors import Denied, Moved, NotFound, Unavailable

Json = dict[str, Any]


@dataclass
class Gaps:
    """Spare fields that an answer lacks, by name. The last two kinds cost the whole answer."""

    blank: set[str] = field(default_factory=set)
    spoiling: set[str] = field(default_factory=set)  # not nullable, so their parents are null too
    undefined: set[str] = field(default_factory=set)  # the server is too old for them


def find_gaps(document: Document, answer: Json, granted: Mapping[str, str]) -> Gaps:
    """Raises for an error in a field that is needed. Blanks each optional field that has one."""
    gaps = Gaps()
    for error in answer.get("errors") or ():
        details = error.get("extensions") or {}
        if details.get("code") == "undefinedField":
            if not (names := _holders(document, details["fieldName"])):
                raise Denied(f"this GitHub server is too old for the bot ({error['message']})")
            gaps.undefined |= names
            continue
        if not (found := _spare_at(document, error)):
            raise _failure(error, granted)
        spare, (*above, key) = found
        parent = _at(answer.get("data"), above)
        if spare.is_optional and parent:
            parent[key] = None
        (gaps.spoiling if spare.is_optional and not parent else gaps.blank).add(spare.name)
    return gaps


def _holders(document: Document, name: str) -> set[str]:
    """The optional field of this name, or else those that have one below them."""
    names = {it.name for it in document.spares.values() if it.is_optional and name in it.holds}
    return {name} & names or names


def _spare_at(document: Document, error: Json) -> tuple[Spare, list[str | int]] | None:
    """The innermost field that can take the error, and the way to it."""
    path, is_hidden = error.get("path") or [], error.get("type") in ("FORBIDDEN", "NOT_FOUND")
    for end in range(len(path), 0, -1):
        spare = document.spares.get(_keys(path[:end]))
        if spare and isinstance(path[end - 1], str) and (spare.is_optional or is_hidden):
            return spare, path[:end]
    return None


def _failure(error: Json, granted: Mapping[str, str]) -> Exception:
    message, path = error.get("message", ""), _keys(error.get("path") or ())
    if error.get("type") == "NOT_FOUND":
        return Moved(message) if path == ("repository",) else NotFound(404, message)
    if is_denial(message):
        return field_denial(path, granted)
    return Unavailable(f"GitHub could not answer a query: {message}")


def _keys(path: Sequence[str | int]) -> tuple[str, ...]:
    return tuple(step for step in path if isinstance(step, str))


def _at(data: Any, path: Sequence[str | int]) -> Any:
    for step in path:
        data = data and data[step]
    return data
