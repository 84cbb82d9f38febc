"""Prints. Whatever came from outside stays text: never markup, never an escape sequence."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import msgspec
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Control characters but for the line feed, bidirectional overrides and undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
UNWRAPPED = 100_000  # columns, for a pipe


def printable(words: object) -> str:
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", str(words))


def line(words: object, style: str = "") -> Text:
    return Text(printable(words).replace("\n", " "), style)


def plain(markdown: str, *, urls: bool = False) -> str:
    """The words of a stored reason, with a line for each paragraph or item."""
    paragraphs = []
    for block in _parser().parse(markdown):
        words, url = [], ""
        for token in block.children or ():
            if token.type == "link_open":
                url = f" ({token.attrs['href']})" if urls else ""
            words.append({"link_close": url, "softbreak": "\n"}.get(token.type, token.content))
        paragraphs.append("".join(words) or block.content)
    return printable("\n".join(filter(None, paragraphs)))


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt(options_update={"html": False})


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Only the columns whose heading ends in `*` give way on a narrow screen."""
    grid = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headings))
    for heading in headings:
        grid.add_column(heading.rstrip("*"), no_wrap=not heading.endswith("*"), overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else line(cell) for cell in row))
    return grid


def console() -> Console:
    screen = Console(markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = UNWRAPPED
    return screen


def show(*parts: RenderableType) -> None:
    screen = console()
    with screen.capture() as captured:
        for part in parts:
            screen.print(line(part) if isinstance(part, str) else part)
    for row in captured.get().splitlines():
        print(row.rstrip(), flush=True)


def show_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=indent), flush=True)


def report(value: object, laid_out: Iterable[RenderableType], *, as_json: bool) -> None:
    if as_json:
        show_json(value)
    else:
        show(*laid_out)
