"""Prints. Whatever came from outside stays text: never markup, never an escape sequence."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import msgspec
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Control characters but for the line feed, bidirectional overrides and undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
UNWRAPPED = 100_000  # columns, for a pipe
GAP = 2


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


class Columns:
    """A table. Only the columns whose heading ends in `*` wrap on a narrow screen."""

    def __init__(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self._wraps = [heading.endswith("*") for heading in headings]
        titles = [heading.rstrip("*") for heading in headings]
        self._rows = [[line(title, "dim") for title in titles]] if any(titles) else []
        self._rows += ([c if isinstance(c, Text) else line(c) for c in row] for row in rows)

    def __rich_console__(self, screen: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(c.cell_len for c in column) + GAP for column in zip(*self._rows, strict=True)]
        if sum(widths) > options.max_width:
            yield self._wrapped()
            return
        for row in self._rows:  # Rich's own layout costs nearly a millisecond a row
            for cell, width in zip(row, widths, strict=True):
                yield Segment(cell.plain, screen.get_style(cell.style))
                yield Segment(" " * (width - cell.cell_len))
            yield Segment.line()

    def _wrapped(self) -> Table:
        columns = (Column(no_wrap=not wraps, overflow="fold") for wraps in self._wraps)
        grid = Table.grid(*columns, padding=(0, GAP, 0, 0))
        for row in self._rows:
            grid.add_row(*row)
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
    print(*(row.rstrip() for row in captured.get().splitlines()), sep="\n", flush=True)


def show_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=indent), flush=True)


def report(value: object, laid_out: Iterable[RenderableType], *, as_json: bool) -> None:
    if as_json:
        show_json(value)
    else:
        show(*laid_out)
