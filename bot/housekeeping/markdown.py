"""A description's block structure, so that what stands in code or a comment is left alone."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def split_lines(text: str) -> list[str]:
    """Split into lines with their ends, numbered as the blocks' lines are."""
    return _LINE.findall(text)


def blocks(text: str, kind: str) -> Iterator[tuple[Token, range, str]]:
    """Each `paragraph` or `heading`, with its lines and its text."""
    tokens = _BLOCKS.parse(text.removeprefix("\ufeff"))
    for token, inline in pairwise(tokens):
        if token.type == f"{kind}_open" and token.map:
            yield token, range(*token.map), inline.content
