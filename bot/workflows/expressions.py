"""Evaluates GitHub's `${{ }}` conditions where only part of their context is known."""

from __future__ import annotations

import json
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # every command of the CLI loads this module, and few parse anything
    from lark import Lark, Token, Tree

    Node = Tree[Token]

Maybe = bool | None  # None where it cannot be known

MAX_LENGTH, MAX_DEPTH = 21_000, 50  # GitHub refuses a condition past either
STATUS_FUNCTIONS = ("always", "success", "failure", "cancelled")

_GRAMMAR = r"""
?either: both ("||" both)*
?both: equality ("&&" equality)*
?equality: order | equality EQUALS order -> compare
?order: unary | order ORDER unary -> compare
?unary: value | "!" unary -> negate
?value: STRING -> text
      | NUMBER -> number
      | NAME -> name
      | NAME "(" (either ("," either)*)? ")" -> call
      | "(" either ")"
      | value "." NAME -> member
      | value "[" either "]" -> index
      | value ("." "*" | "[" "*" "]") -> each
EQUALS: "==" | "!="
ORDER: "<=" | ">=" | "<" | ">"
STRING: /'(?:[^']|'')*'/
NUMBER: /-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/
NAME: /[A-Za-z_][\w-]*/
%ignore /\s+/
"""
_LITERALS = {"true": True, "false": False, "null": None}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Unknown(Enum):
    """A value of which at most its truth is known."""

    ANY = None
    TRUTHY = True
    FALSY = False


class Partial(dict[str, Any]):
    """An object whose other members are unknown. Those of a plain dict are null."""


class _Each(list[Any]):
    """The result of `.*`, on which `.name` applies to each item."""


class Condition:
    """An `if:`. One that cannot be parsed is never known to hold or to fail."""

    def __init__(self, source: str) -> None:
        self.source = source.strip()
        bare = self.source.removeprefix("${{").removesuffix("}}").strip()
        self._tree = _parse(bare or "true")

    @property
    def checks_status(self) -> bool:
        """Whether it calls a status function. If not, all that the job needs must succeed."""
        calls = self._tree.find_data("call") if self._tree else ()
        return any(str(call.children[0]).lower() in STATUS_FUNCTIONS for call in calls)

    @property
    def strings(self) -> Iterator[str]:
        for node in self._tree.find_data("text") if self._tree else ():
            yield _unquoted(node)

    def holds(self, context: Mapping[str, Any], needs_ran: Maybe = True) -> Maybe:
        """Whether it holds in a run in which nothing fails. Keys of `context` are lower case."""
        return _truth(self.value(context, needs_ran))

    def value(self, context: Mapping[str, Any], needs_ran: Maybe = True) -> Any:
        if self._tree is None:
            return Unknown.ANY
        status = {"always": True, "success": needs_ran, "failure": False, "cancelled": False}
        return _Evaluator(context, status).value(self._tree)


def filled(template: str, context: Mapping[str, Any]) -> Any:
    """The value of an input or an output: plain text, or one whole expression."""
    if "${{" not in template:
        return template
    is_whole = template.lstrip().startswith("${{") and template.count("${{") == 1
    return Condition(template).value(context) if is_whole else Unknown.ANY


def as_output(value: Any) -> Any:
    """Convert a value to an output, which is text, so that even `false` is true."""
    if isinstance(value, str):
        return value
    return Unknown.ANY if isinstance(value, Unknown | list | dict) else _text(value)


def all_of(*answers: Maybe) -> Maybe:
    return False if False in answers else None if None in answers else True


def any_of(*answers: Maybe) -> Maybe:
    return True if True in answers else None if None in answers else False


@cache
def _parser() -> Lark:
    from lark import Lark

    return Lark(_GRAMMAR, start="either", parser="lalr")


@lru_cache(maxsize=4096)
def _parse(text: str) -> Node | None:
    from lark import LarkError

    if len(text) > MAX_LENGTH:
        return None
    try:
        tree = _parser().parse(text)
    except LarkError:
        return None
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if not isinstance(child, str)]
    return None if level else tree


class _Evaluator:
    def __init__(self, context: Mapping[str, Any], status: Mapping[str, Maybe]) -> None:
        self._context, self._status = context, status

    def value(self, node: Node) -> Any:
        words = [str(child).lower() for child in node.children if isinstance(child, str)]
        values = [self.value(child) for child in node.children if not isinstance(child, str)]
        match node.data:
            case "text":
                return _unquoted(node)
            case "number":
                return float(words[0])
            case "name":
                return _LITERALS.get(words[0], self._context.get(words[0], Unknown.ANY))
            case "member" | "index":
                return _member(values[0], words[0] if words else values[1])
            case "each":
                return _Each(values[0]) if isinstance(values[0], list) else _absent(values[0])
            case "negate":
                return Unknown.ANY if (truth := _truth(values[0])) is None else not truth
            case "compare":
                return _compare(words[0], *values)
            case "call" if words[0] in self._status:
                return Unknown.ANY if self._status[words[0]] is None else self._status[words[0]]
            case "call":
                return _call(words[0], values)
        return _first(values, stop_at=node.data == "either")


def _unquoted(node: Node) -> str:
    return str(node.children[0])[1:-1].replace("''", "'")


def _truth(value: Any) -> Maybe:
    if isinstance(value, Unknown):
        return None if value is Unknown.ANY else value is Unknown.TRUTHY
    return isinstance(value, list | dict) or bool(value)


def _first(values: list[Any], *, stop_at: bool) -> Any:
    """Evaluate `||` or `&&`: the first true or false operand in turn, or else the last."""
    unsure = False
    for value in values:
        if _truth(value) is stop_at:
            return Unknown(stop_at) if unsure else value
        unsure |= _truth(value) is None
    return Unknown.ANY if unsure else values[-1]


def _absent(holder: Any) -> Any:
    return Unknown.ANY if isinstance(holder, Unknown | dict) else None


def _member(holder: Any, key: Any) -> Any:
    if not isinstance(key, str) or isinstance(holder, Unknown):
        return Unknown.ANY
    if isinstance(holder, _Each):
        return _Each(_member(item, key) for item in holder)
    if isinstance(holder, dict):
        return holder.get(key.lower(), Unknown.ANY if isinstance(holder, Partial) else None)
    return None


def _compare(sign: str, left: Any, right: Any) -> Any:
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return Unknown.ANY
    if isinstance(left, str) and isinstance(right, str):
        return _COMPARISONS[sign](left.lower(), right.lower())
    return _COMPARISONS[sign](_number(left), _number(right))


def _number(value: Any) -> float:
    if isinstance(value, list | dict):
        return math.nan
    try:
        return float(value or 0)
    except (ValueError, OverflowError):
        return math.nan


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return "" if value is None else str(value).lower()


def _call(function: str, arguments: list[Any]) -> Any:
    if any(isinstance(argument, Unknown) for argument in arguments):
        return Unknown.ANY
    match function, arguments:
        case "contains", [list(items), wanted]:
            return _first([False, *(_compare("==", it, wanted) for it in items)], stop_at=True)
        case "contains", [whole, part]:
            return _text(part) in _text(whole)
        case "startswith", [whole, part]:
            return _text(whole).startswith(_text(part))
        case "endswith", [whole, part]:
            return _text(whole).endswith(_text(part))
        case "join", [list(items), *separator] if all(isinstance(it, str) for it in items):
            return _text(next(iter(separator), ",")).join(items)
        case "tojson", [list(items)] if all(isinstance(it, str) for it in items):
            return json.dumps(items, indent=2, ensure_ascii=False)
        case "fromjson", [str(text)] if text.count("[") <= 1 and "{" not in text:
            try:
                return json.loads(text)
            except ValueError:
                pass
    return Unknown.ANY
