"""The trailers that end a commit message, as git-interpret-trailers(1) reads them."""

import re
from collections.abc import Iterable

_KEY = re.compile(r"([A-Za-z0-9-]+)[ \t]*:")
# Git would take a bare address for a trailer too, and print it as `https: //…`.
_TRAILER = re.compile(_KEY.pattern + "(?!//)")
_CREDIT = re.compile(r" {0,3}((?:signed-off|co-authored)-by):[^<>]*<([^<>\s]+)>\s*", re.IGNORECASE)
_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")
# Git looks for no trailer below the start of a patch, or below an editor's scissors line.
_CUT = re.compile(r"^(?=---(?:\s|$)|# -+ >8 -)", re.MULTILINE)


def split_trailers(message: str) -> tuple[str, list[str]]:
    """The message without its trailers, and those. Sign-offs and co-authors count anywhere.

    A trailer that shares its paragraph with prose may be the start of a sentence, so it stays too.
    """
    title, *lines = (line.rstrip() for line in message.rstrip().split("\n"))
    # Git passes over comment lines.
    seen = "\n".join([title, *(line for line in lines if not line.startswith("#"))])
    _, gap, last = seen.rstrip().rpartition("\n\n")
    items = re.split(r"\n(?![ \t])", last) if gap else []
    found = [item for item in items if _TRAILER.match(item)]
    if not all(map(_KEY.match, items)) and not any(item.startswith(_BY_GIT) for item in items):
        found = []
    elif found and found == items and lines[-len(block := last.split("\n")) :] == block:
        del lines[-len(block) :]
    credits = [line.strip() for line in lines if _CREDIT.fullmatch(line)]
    prose = [line for line in lines if not _CREDIT.fullmatch(line)]
    return "\n".join([title, *prose]).rstrip(), [*credits, *found]


def with_trailers(message: str, more: Iterable[str]) -> str:
    """End the message with one block of its own trailers and these, each once."""
    text, own = split_trailers(message)
    distinct: dict[tuple[str, str], str] = {}
    for trailer in (*own, *more):
        credit = _CREDIT.fullmatch(trailer)
        value = credit[2].lower() if credit else trailer.partition(":")[2].strip()
        distinct.setdefault((key_of(trailer), value), trailer)
    return _CUT.sub(" ", text) + "\n\n" + "\n".join(distinct.values()) if distinct else message


def key_of(line: str) -> str:
    """In lower case; empty if the line is no trailer."""
    found = _TRAILER.match(line)
    return found[1].lower() if found else ""
