"""The values of workflow expressions: GitHub's coercions, and its functions of them."""

import json
import math
import operator
import re
from collections.abc import Callable
from typing import Any

NUMBER = r"[+-]?(0x[\da-fA-F]+|0o[0-7]+|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)"
OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class WorkflowError(Exception):
    """Something in a workflow file has no meaning."""


def truthy(value: Any) -> bool:
    return isinstance(value, list | dict) or (bool(value) and value == value)  # NaN is false


def number(value: Any) -> float:
    if isinstance(value, list | dict):
        return math.nan
    if not isinstance(value, str):
        return float(value or 0)
    digits = value.strip() or "0"
    if not re.fullmatch(NUMBER, digits):
        return math.nan
    return float(int(digits, 0) if "x" in digits or "o" in digits else digits)


def tidy(value: float) -> float:
    """The number as an integer if it is one, so that JSON shows no `.0`."""
    return int(value) if value.is_integer() else value


def text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return f"{value:.15G}"
        case list():
            return "Array"
        case dict():
            return "Object"
    return str(value)


def compare(sign: str, left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        left, right = left.upper(), right.upper()
    elif isinstance(left, list | dict) and left is right:
        return "=" in sign and sign != "!="
    else:
        left, right = number(left), number(right)
    return bool(OPERATORS[sign](left, right))


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(compare("==", item, part) for item in whole)
    return _of_texts(operator.contains)(whole, part)


def _of_texts(test: Callable[[str, str], bool]) -> Callable[[Any, Any], bool]:
    def apply(whole: Any, part: Any) -> bool:
        plain = not isinstance(whole, list | dict) and not isinstance(part, list | dict)
        return plain and test(text(whole).upper(), text(part).upper())

    return apply


def _format(pattern: Any, *values: Any) -> str:
    def fill(found: re.Match[str]) -> str:
        if found[0] in ("{{", "}}"):
            return found[0][0]
        if not found[1] or int(found[1]) >= len(values):
            raise WorkflowError(f"format has nothing to put for `{found[0]}` in `{pattern}`")
        return text(values[int(found[1])])

    return re.sub(r"\{\{|\}\}|\{(\d+)\}|[{}]", fill, text(pattern))


def _join(items: Any, separator: Any = ",") -> str:
    if isinstance(items, list):
        return text(separator).join(map(text, items))
    return "" if isinstance(items, dict) else text(items)


def _from_json(value: Any) -> Any:
    try:
        return json.loads(text(value))
    except ValueError:
        raise WorkflowError(f"fromJSON was given `{text(value)}`, which is not JSON") from None


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": _of_texts(str.startswith),
    "endswith": _of_texts(str.endswith),
    "format": _format,
    "join": _join,
    "tojson": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "fromjson": _from_json,
}
