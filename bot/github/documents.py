"""The GraphQL documents to send, and what an answer with errors is still good for.

Two directives in the query files are the bot's own, and are not sent. An `@optional` field can be
done without, whatever goes wrong with it, and may be missing from the data. A `@mayBeHidden` one
may be null, or hold nulls, where GitHub keeps it from the App.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import graphql
from graphql import REMOVE, DocumentNode, FieldNode, Visitor

from bot.github.denials import field_denial, is_denial
from bot.github.errors import Denied, Moved, NotFound, Unavailable

Path = tuple[str, ...]  # keys of the reply, without list indexes
OPTIONAL, MAY_BE_HIDDEN = "optional", "mayBeHidden"
Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Spare:
    """A field that has one of the two directives."""

    name: str
    is_optional: bool
    holds: frozenset[str]  # the names of it and of all fields below it


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    spares: Mapping[Path, Spare]


@cache
def operations() -> dict[str, DocumentNode]:
    folder = files("bot.github") / "queries"
    source = "\n".join(sorted(file.read_text(encoding="utf-8") for file in folder.iterdir()))
    return graphql.separate_operations(graphql.parse(source, no_location=True))


@cache
def document(name: str, without: frozenset[str] = frozenset()) -> Document:
    """An operation with just the fragments that it uses, less the optional fields `without`."""
    whole = operations()[name]
    pruner = _Pruner(without)
    kept = graphql.separate_operations(graphql.visit(whole, pruner))[name]
    kept = graphql.visit(kept, _UnusedVariables(pruner.variables))
    fields = dict(_fields(whole))
    spares = {
        path: Spare(
            field.name.value,
            mark == OPTIONAL,
            frozenset(it.name.value for at, it in fields.items() if at[: len(path)] == path),
        )
        for path, field in fields.items()
        if (mark := _mark(field)) and not (mark == OPTIONAL and field.name.value in without)
    }
    return Document(graphql.strip_ignored_characters(graphql.print_ast(kept)), spares)


def _mark(field: FieldNode) -> str | None:
    names = (directive.name.value for directive in field.directives or ())
    return next((name for name in names if name in (OPTIONAL, MAY_BE_HIDDEN)), None)


def _fields(ast: DocumentNode) -> Iterator[tuple[Path, FieldNode]]:
    fragments = {
        it.name.value: it
        for it in ast.definitions
        if isinstance(it, graphql.FragmentDefinitionNode)
    }

    def below(node: Any, path: Path) -> Iterator[tuple[Path, FieldNode]]:
        for part in node.selection_set.selections if node.selection_set else ():
            if isinstance(part, FieldNode):
                yield (own := (*path, (part.alias or part.name).value)), part
                yield from below(part, own)
            else:
                is_spread = isinstance(part, graphql.FragmentSpreadNode)
                yield from below(fragments[part.name.value] if is_spread else part, path)

    return below(graphql.get_operation_ast(ast), ())


class _Pruner(Visitor):
    """Removes the bot's directives and the unwanted fields, and notes which variables remain."""

    def __init__(self, unwanted: frozenset[str]) -> None:
        super().__init__()
        self._unwanted = unwanted
        self.variables: set[str] = set()

    def enter_field(self, node: FieldNode, *_: object) -> object:
        return REMOVE if _mark(node) == OPTIONAL and node.name.value in self._unwanted else None

    def enter_directive(self, node: graphql.DirectiveNode, *_: object) -> object:
        return REMOVE if node.name.value in (OPTIONAL, MAY_BE_HIDDEN) else None

    def enter_variable_definition(self, *_: object) -> object:
        return graphql.SKIP

    def enter_variable(self, node: graphql.VariableNode, *_: object) -> None:
        self.variables.add(node.name.value)


class _UnusedVariables(Visitor):
    def __init__(self, used: set[str]) -> None:
        super().__init__()
        self._used = used

    def enter_variable_definition(self, node: graphql.VariableDefinitionNode, *_: object) -> object:
        return None if node.variable.name.value in self._used else REMOVE


@dataclass
class Gaps:
    """Spare fields that an answer lacks, by name. The last two kinds cost the whole answer."""

    blank: set[str] = field(default_factory=set)
    spoiling: set[str] = field(default_factory=set)  # not nullable, so their parents are null too
    undefined: set[str] = field(default_factory=set)  # the server is too old for them


def find_gaps(document: Document, answer: Json, granted: Mapping[str, str]) -> Gaps:
    """Blank each optional field that has an error, and raise if a needed one has."""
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
