"""Label subscriptions, and the `cc @a @b` line that they are merged into."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bot.housekeeping.markdown import blocks, split_lines

_NAME = r"@([\w-]++(?:/[\w-]++)?+)"
_MENTION = re.compile(rf"(?<![\w`]){_NAME}")
_STARTS_CC = re.compile(r"\ufeff?\s*cc:?\s+@", re.IGNORECASE)
_CC_LINE = re.compile(rf"\ufeff?\s*cc:?(?:[\s,]++(?:and\s+)?{_NAME})++", re.IGNORECASE)


def parse_subscriptions(text: str) -> dict[str, list[str]]:
    """Read each label's subscribers from bullets of the form `* label @a @b`."""
    found: dict[str, list[str]] = defaultdict(list)
    for token, _, content in blocks(text, "paragraph"):
        line = content.partition("\n")[0]
        if token.level and (first := _MENTION.search(line)):
            found[line[: first.start()]] += _MENTION.findall(line)
    return found


def subscribers(
    lists: Iterable[Mapping[str, Sequence[str]]], labels: Iterable[str], author: str
) -> list[str]:
    wanted = set(map(_fold, labels))
    names = {
        name.removeprefix("@").lower(): name.removeprefix("@")
        for subscriptions in lists
        for label, people in subscriptions.items()
        if _fold(label) in wanted
        for name in people
    }
    return [name for key, name in names.items() if key != author.lower()]


def with_cc(body: str, names: Iterable[str]) -> str:
    """Add the names that no `cc` line has. Every other character stays as it is."""
    lines = split_lines(body)
    prose = (at for _, span, _ in blocks(body, "paragraph") for at in span)
    cc_lines = [at for at in prose if _STARTS_CC.match(lines[at])]
    named = {name.lower() for at in cc_lines for name in _MENTION.findall(lines[at])}
    new = "".join(f" @{name}" for name in names if name.lower() not in named)
    if not new:
        return body
    for at in reversed(cc_lines):
        if (run := _CC_LINE.match(lines[at])) and not lines[at][run.end() :].strip(" \t\r\n,."):
            lines[at] = run[0] + new + lines[at][run.end() :]
            return "".join(lines)
    end = "\r\n" if "\r\n" in body else "\n"
    gap = "" if not body or body.endswith(end * 2) else end * (1 if body.endswith(end) else 2)
    return f"{body}{gap}cc{new}"


def _fold(label: str) -> str:
    return " ".join(label.lower().split()).strip(" `*\"':")
