"""Parses and evaluates workflow expressions.

`names` holds all that an expression may name, in lower case: the contexts, and functions such as
`success` that depend on where it stands.
"""

import re
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from bot.sandbox.ci import values
from bot.sandbox.ci.values import WorkflowError, truthy
from bot.sandbox.model import Json

GRAMMAR = rf"""
?either: both | either "||" both
?both: equality | both "&&" equality
?equality: order | equality EQUALS order -> compare
?order: unary | order ORDERS unary -> compare
?unary: access | "!" unary -> negate
?access: atom
    | access "." NAME -> member
    | access "[" either "]" -> index
    | access ("." "*" | "[" "*" "]") -> every
?atom: NUMBER -> number
    | STRING -> string
    | NAME -> name
    | NAME "(" (either ("," either)*)? ")" -> call
    | "(" either ")"
EQUALS: "==" | "!="
ORDERS: /[<>]=?/
NAME: /[A-Za-z_][\w-]*/
NUMBER: /{values.NUMBER}/
STRING: /'([^']|'')*'/
%ignore /\s+/
"""
EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}")
LITERALS = {"true": True, "false": False, "null": None}
STATUS_FUNCTIONS = {"success", "failure", "cancelled", "always"}
UNKNOWN: Any = object()  # what only running the steps would tell


class Partial(dict[str, Any]):
    """A context whose other properties are unknown."""


class _Filtered(list[Any]):
    """The result of `.*`: what follows applies to each item."""


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, start="either", parser="lalr")


@lru_cache(maxsize=4096)
def _parse(source: str) -> tuple[Tree[Token], set[str]]:
    """The tree, and the contexts and functions that it names."""
    try:
        tree = _parser().parse(source)
    except UnexpectedInput:
        raise WorkflowError(f"`{source.strip()}` is not an expression") from None
    named = (it.children[0] for it in tree.iter_subtrees() if it.data in ("name", "call"))
    return tree, {str(name).lower() for name in named} - {*LITERALS, *values.FUNCTIONS, "case"}


def _children(of: Any, key: Any) -> list[Any]:
    """What an index selects: one value or none."""
    if isinstance(of, list):
        at = values.number(key)
        return [of[int(at)]] if 0 <= at < len(of) else []
    if not isinstance(of, dict):
        return []
    if (name := values.text(key)) in of:
        return [of[name]]
    return [value for each, value in of.items() if each.lower() == name.lower()][:1]


def _index(of: Any, key: Any) -> Any:
    if isinstance(of, _Filtered):
        return _Filtered(child for item in of for child in _children(item, key))
    return next(iter(_children(of, key)), UNKNOWN if isinstance(of, Partial) else None)


def _every(of: Any) -> _Filtered:
    if isinstance(of, _Filtered):
        return _Filtered(child for item in of for child in _every(item))
    return _Filtered(of.values() if isinstance(of, dict) else of if isinstance(of, list) else ())


def _logic(stops_at: bool, left: Any, right: Tree[Token], names: Json) -> Any:
    if left is not UNKNOWN and truthy(left) == stops_at:
        return left
    value = _value(right, names)
    if left is UNKNOWN and (stops_at or truthy(value)):
        return UNKNOWN
    return value


def _case(arguments: list[Tree[Token]], names: Json) -> Any:
    if len(arguments) < 3 or len(arguments) % 2 == 0:
        raise WorkflowError("case takes pairs of a test and a value, and then a default")
    for test, result in zip(arguments[::2], arguments[1::2], strict=False):
        if (passed := _value(test, names)) is UNKNOWN:
            return UNKNOWN
        if truthy(passed):
            return _value(result, names)
    return _value(arguments[-1], names)


def _call(name: str, arguments: list[Any], names: Json) -> Any:
    function = values.FUNCTIONS.get(name.lower()) or names.get(name.lower())
    try:
        return function(*arguments)  # type: ignore[misc]
    except TypeError:
        raise WorkflowError(f"{name} is no function of {len(arguments)} arguments") from None


def _value(node: Tree[Token], names: Json) -> Any:
    parts: list[Any] = node.children
    match node.data:
        case "number":
            return values.tidy(values.number(parts[0]))
        case "string":
            return parts[0][1:-1].replace("''", "'")
        case "name":
            name = parts[0].lower()
            if name not in LITERALS and not isinstance(names.get(name), dict):
                raise WorkflowError(f"`{name}` is not a context")
            return LITERALS.get(name, names.get(name))
        case "either" | "both":
            return _logic(node.data == "either", _value(parts[0], names), parts[1], names)
        case "call" if parts[0].lower() == "case":
            return _case(parts[1:], names)
    parts = [_value(it, names) if isinstance(it, Tree) else str(it) for it in parts]
    if any(it is UNKNOWN for it in parts):
        return UNKNOWN
    if node.data in ("member", "index"):
        return _index(*parts)
    if any(isinstance(it, Partial) for it in parts):
        return UNKNOWN
    match node.data:
        case "every":
            return _every(parts[0])
        case "negate":
            return not truthy(parts[0])
        case "compare":
            return values.compare(parts[1], parts[0], parts[2])
    return _call(parts[0], parts[1:], names)


def evaluate(source: str, names: Json) -> Any:
    tree, named = _parse(source)
    if missing := named - names.keys():
        raise WorkflowError(f"`{min(missing)}` is not available in `{source.strip()}`")
    return _value(tree, names)


def expand(template: str, names: Json) -> Any:
    """Fill in each `${{ }}`. One that stands alone keeps its type."""
    parts = EMBEDDED.split(template)
    if any("${{" in plain for plain in parts[::2]):
        raise WorkflowError(f"an expression in `{template}` is not closed")
    filled = [evaluate(it, names) if n % 2 else it for n, it in enumerate(parts)]
    if parts[::2] == ["", ""]:
        return filled[1]
    return UNKNOWN if UNKNOWN in filled else "".join(map(values.text, filled))


def render(template: str, names: Json) -> str:
    return values.text(expand(template, names))


def can_hold(condition: str, names: Json) -> bool:
    """Whether an `if:` is true or unknown. With no status function, `success()` is implied."""
    if "${{" not in condition:
        condition = "${{" + (condition.strip() or "true") + " }}"
    named = {name for source in EMBEDDED.findall(condition) for name in _parse(source)[1]}
    if not named & STATUS_FUNCTIONS and not names["success"]():
        return False
    return truthy(expand(condition, names))


def status_functions(succeeded: bool = True, failed: bool = False, cancelled: bool = False) -> Json:
    return {
        "success": lambda: succeeded and not cancelled,
        "failure": lambda: failed,
        "cancelled": lambda: cancelled,
        "always": lambda: True,
    }
