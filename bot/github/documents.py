"""The GraphQL documents to send: each operation with just the fragments that it uses."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

from graphql import parse, print_ast, separate_operations, strip_ignored_characters


@cache
def documents() -> dict[str, str]:
    folder = files("bot.github") / "queries"
    source = "\n".join(sorted(file.read_text(encoding="utf-8") for file in folder.iterdir()))
    operations = separate_operations(parse(source, no_location=True))
    return {name: strip_ignored_characters(print_ast(ast)) for name, ast in operations.items()}
