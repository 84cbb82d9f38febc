"""A job's `if:`: names, literals, `!`, `==`, `!=`, `&&`, `||` and the common functions."""

import ast
import re
from collections.abc import Callable
from typing import Any

from bot.sandbox.model import Json

TOKEN = re.compile(r"'((?:[^']|'')*)'|[A-Za-z_][\w.*-]*|&&|\|\||!(?!=)")
WORDS = {"&&": " and ", "||": " or ", "!": "~", "true": "True", "false": "False", "null": "None"}


def _as_python(token: re.Match[str]) -> str:
    if token[1] is not None:
        return repr(token[1].replace("''", "'").lower())  # comparisons ignore letter case
    return WORDS.get(token[0]) or f"_[{token[0].lower()!r}]"


def _value(node: ast.expr, names: Json) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Subscript(slice=ast.Constant(str(name))):
            value = names.get(name)
            return value.lower() if isinstance(value, str) else value
        case ast.UnaryOp(ast.Invert(), operand):
            return not _value(operand, names)
        case ast.BoolOp(op, values):
            return (all if isinstance(op, ast.And) else any)(_value(it, names) for it in values)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]):
            # Null, false and the empty text are all equal, as GitHub turns them into 0.
            equal = (_value(left, names) or 0) == (_value(right, names) or 0)
            return equal == isinstance(op, ast.Eq)
        case ast.Call(function, arguments) if callable(call := _value(function, names)):
            return call(*(_value(argument, names) or "" for argument in arguments))
    raise SyntaxError("unsupported expression")


def holds(condition: str, context: Json, needed: set[str | None]) -> bool:
    """Whether a job runs, given the conclusions of those it needs. May raise SyntaxError."""
    text = condition.strip().removeprefix("${{").removesuffix("}}").strip() or "true"
    if not re.search(r"\b(always|success|failure|cancelled)\(", text):
        text = f"success() && ({text})"
    functions: dict[str, Callable[..., bool]] = {
        "always": lambda: True,
        "cancelled": lambda: False,
        "success": lambda: needed <= {"success"},
        "failure": lambda: "failure" in needed,
        "contains": lambda whole, part: part in whole,
        "startswith": str.startswith,
        "endswith": str.endswith,
    }
    tree = ast.parse(TOKEN.sub(_as_python, " ".join(text.splitlines())), mode="eval")
    return bool(_value(tree.body, context | functions))
