"""Turns reports into HTML in which users' text stays text."""

from __future__ import annotations

from functools import lru_cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from bot.messages.text import duration, listed, moment
from bot.web import figures

LONGEST_REASON = 4000
SHORT_UNITS = {"second": "s", "minute": "min", "hour": "h", "day": "d"}


class _Reasons(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


_render = _Reasons("zero").enable(["backticks", "emphasis", "escape", "link", "list"]).render


@lru_cache(1024)
def _html(source: str) -> Markup:
    return Markup(_render(source))


def markdown(source: str) -> Markup:
    """Render a stored reason. A long one is cut between lines, lest a cut span become markup."""
    if len(source) > LONGEST_REASON:
        kept, _, _ = source[:LONGEST_REASON].rpartition("\n")
        if not kept:
            return Markup("<p>{}…</p>").format(source[:LONGEST_REASON])
        source = f"{kept}\n\n…"
    return _html(source)


def span(seconds: float) -> str:
    count, unit = duration(seconds).split()
    return f"{count}\N{NO-BREAK SPACE}{SHORT_UNITS[unit.removesuffix('s')]}"


def templates(web_url: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("bot.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "markdown": markdown,
        "span": span,
        "moment": moment,
        "pulls": lambda numbers: listed((f"#{number}" for number in numbers), limit=6),
    }
    environment.globals |= {"github": web_url, "figures": figures}
    return environment
