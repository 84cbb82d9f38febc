"""A YAML file and a pydantic type in; a value, or every problem with its line, out."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from bot.config.fields import did_you_mean, fold_key, nearest
from bot.config.yaml_tree import ConfigError, Node, read_yaml, show

__all__ = ["ConfigError", "parse_document"]

MAX_PROBLEMS = 20

T = TypeVar("T")

_EXPECTED = {
    "model": "`key: value` pairs",
    "dict": "`key: value` pairs",
    "tuple": "a list",
    "list": "a list",
    "string": "text",
    "int": "a whole number",
    "bool": "`true` or `false`",
}


def parse_document(data: bytes, kind: type[T]) -> T:
    """Read `data` as a `kind`. An empty file is an empty mapping, or an empty list."""
    root = read_yaml(data)
    empty: object = [] if get_origin(kind) in (list, tuple) else {}
    key: Any = kind
    adapter: TypeAdapter[T] = _adapter(key)
    try:
        return adapter.validate_python(empty if root.value is None else root.value)
    except ValidationError as invalid:
        errors = invalid.errors(include_url=False)
    shown = sorted(((_line(root, e["loc"]), e) for e in errors[:MAX_PROBLEMS]), key=lambda p: p[0])
    problems = [f"line {line}: {_describe(error, kind)}" for line, error in shown]
    if len(errors) > MAX_PROBLEMS:
        problems.append(f"and {len(errors) - MAX_PROBLEMS:,} more")
    raise ConfigError(problems)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _line(node: Node, location: tuple[int | str, ...]) -> int:
    for part in location:
        respelt = (child for key, child in node.children.items() if fold_key(key) == part)
        node = node.children.get(part) or next(respelt, node)
    return node.line


def _describe(error: ErrorDetails, kind: object) -> str:
    path = tuple(part for part in error["loc"] if isinstance(part, str))
    where = show(".".join(path)) if path else "the file"
    code, given = error["type"], error["input"]
    if code == "extra_forbidden":
        return f"unknown key {where}{_key_hint(path, kind)}"
    if code == "missing":
        return f"{where} is missing"
    if code == "value_error":
        return f"{where}: {error['ctx']['error']}"
    if code == "literal_error":
        choices = re.findall("'([^']*)'", error["ctx"]["expected"])
        hint = did_you_mean(nearest(str(given), choices))
        return f"{where} must be one of `{'`, `'.join(choices)}`, not {_found(given)}{hint}"
    subject, _, fault = code.partition("_")
    if subject in _EXPECTED and fault in ("type", "parsing"):
        return f"{where} needs {_EXPECTED[subject]}, not {_found(given)}"
    return f"{where}: {error['msg'][0].lower()}{error['msg'][1:]}"


def _found(value: object) -> str:
    if value is None:
        return "a blank"
    return _EXPECTED[type(value).__name__] if isinstance(value, list | dict) else show(value)


def _key_hint(path: tuple[str, ...], kind: object) -> str:
    """Suggest the same key in another section, else the nearest beside it, else all those."""
    typed, keys = fold_key(path[-1]), list(_keys(kind))
    beside = [key[-1] for key in keys if key[:-1] == path[:-1]]
    for key in keys:
        if typed == key[-1]:
            return f"; did you mean `{key[-1]}` under `{'.'.join(key[:-1]) or 'the top level'}`?"
    if near := nearest(typed, beside):
        return did_you_mean(near)
    return f"; the keys here are `{'`, `'.join(beside)}`" if beside else ""


def _keys(kind: object, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield (*above, name)
            if name not in above:  # a model may hold itself
                yield from _keys(field.annotation, (*above, name))
    for inner in get_args(kind):
        yield from _keys(inner, above)
