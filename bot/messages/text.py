"""Small pieces of Markdown that are safe whatever text goes into them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from urllib.parse import quote

COMMENT_LIMIT = 65_536
_LONGEST_SPAN = 300
_LONGEST_URL = 2000
_CUT = "\n\n… (cut short to fit in a comment)"

# Line breaks, control characters, bidirectional overrides and undecodable bytes.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+|([\ud800-\udfff])",
)
_WEB_URL = re.compile(r"https?://[^\s/]", re.IGNORECASE)
_UNITS = (("day", 86_400, 2), ("hour", 3600, 1.5), ("minute", 60, 1), ("second", 1, 0))


def code(text: str) -> str:
    """Any text as one inline-code span, in a paragraph or a table cell."""
    if len(text) > _LONGEST_SPAN:
        text = text[: _LONGEST_SPAN - 1] + "…"
    text = _UNPRINTABLE.sub(lambda found: "\ufffd" if found[1] else " ", text).strip() or " "
    # A bar would end a table cell, and its escape would show outside one.
    text = text.replace("|", "\N{DIVIDES}")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def link(text: str, url: str | None) -> str:
    """The text as a code span, linked if the address is an http(s) one."""
    if not url or len(url) > _LONGEST_URL or not _WEB_URL.match(url):
        return code(text)
    # At the start of a line, "[`x]: y`](…)" would be read as a link definition.
    label = code(text.replace("]:", "]\N{WORD JOINER}:"))
    return f"[{label}]({quote(url, safe='%/:?#@!$&*+,;=', errors='replace')})"


def listed(items: Iterable[str], limit: int = 10, word: str = "and") -> str:
    """Join as "a, b and c", or as "a, b and 3 more"."""
    shown = list(items)
    if len(shown) > limit:
        shown[limit:] = [f"{len(shown) - limit} more"]
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def short(sha: str) -> str:
    return code(sha[:7])


def duration(seconds: float) -> str:
    """A length of time, rounded to one unit: "45 seconds", "1 hour", "75 minutes"."""
    seconds = max(0, round(seconds))
    unit, size = next(
        (unit, size) for unit, size, least in _UNITS if seconds >= size * least or seconds == size
    )
    count = int(seconds / size + 0.5)
    return f"{count} {unit}{'' if count == 1 else 's'}"


def moment(epoch_seconds: float) -> str:
    return f"{datetime.fromtimestamp(epoch_seconds, UTC):%Y-%m-%d %H:%M} UTC"


def fit(body: str) -> str:
    """Cut a comment to GitHub's limit, at a line's end if it can, so that no span is opened."""
    body = body.encode(errors="replace").decode()
    if len(body) <= COMMENT_LIMIT:
        return body
    kept = body[: COMMENT_LIMIT - len(_CUT)]
    return (kept.rpartition("\n")[0] or kept) + _CUT
