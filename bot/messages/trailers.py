"""The trailers that end a commit message, as git-interpret-trailers(1) reads them."""

import re
from collections.abc import Iterable, Sequence

_KEY = re.compile(r"([A-Za-z0-9-]+)[ \t]*:")
# Git would take a bare address for a trailer too, and print it as `https: //…`.
_TRAILER = re.compile(_KEY.pattern + "(?!//)")
_CREDIT = re.compile(r" {0,3}((?:signed-off|co-authored)-by):[^<>]*<([^<>\s]+)>\s*", re.IGNORECASE)
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[^`]*")
_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")
# Git looks for no trailer below the start of a patch, or below an editor's scissors line.
_CUT = re.compile(r"^(?=---(?:\s|$)|# -+ >8 -)", re.MULTILINE)


def split_trailers(message: str) -> tuple[str, list[str]]:
    """The message without its trailers, and those. Credits count anywhere but in fenced code.

    A trailer that shares its paragraph with prose may be the start of a sentence, so it stays too.
    """
    title, *lines = (line.rstrip() for line in message.rstrip().split("\n"))
    unfenced = outside_fences(lines)
    # Git passes over comment lines.
    seen = "\n".join([title, *(line for line in unfenced if not line.startswith("#"))])
    _, gap, last = seen.rstrip().rpartition("\n\n")
    items = re.split(r"\n(?![ \t])", last) if gap else []
    found = [item for item in items if _TRAILER.match(item)]
    if not all(map(_KEY.match, items)) and not any(item.startswith(_BY_GIT) for item in items):
        found = []
    elif found and found == items and lines[-len(block := last.split("\n")) :] == block:
        del lines[-len(block) :]
    credits = [line.strip() for line in unfenced[: len(lines)] if is_credit(line)]
    prose = [line for line, plain in zip(lines, unfenced, strict=False) if not is_credit(plain)]
    return "\n".join([title, *prose]).rstrip(), [*credits, *found]


def is_credit(line: str) -> bool:
    """Whether it is a sign-off, or names a co-author."""
    return bool(_CREDIT.fullmatch(line))


def outside_fences(lines: Sequence[str]) -> list[str]:
    """The lines, with a filler for each of fenced code. A fence that is left open holds nothing."""
    kept, start, fence = list(lines), 0, ""
    for place, line in enumerate(map(str.strip, lines)):
        if not fence and (opening := _FENCE.fullmatch(line)):
            start, fence = place, opening[1]
        elif fence and line.startswith(fence) and not line.strip(fence[0]):
            kept[start:place], fence = ["…"] * (place - start), ""
    return kept


def with_trailers(message: str, more: Iterable[str]) -> str:
    """End the message with one block of its own trailers and these, each once."""
    text, own = split_trailers(message)
    distinct: dict[tuple[str, str], str] = {}
    for trailer in (*own, *more):
        key, value = key_of(trailer), trailer.partition(":")[2].strip()
        if credit := _CREDIT.fullmatch(trailer):
            # GitHub knows a co-author by the address. Two who sign off may share one.
            value = (credit[2] if key == "co-authored-by" else " ".join(value.split())).lower()
        distinct.setdefault((key, value), trailer)
    return _CUT.sub(" ", text) + "\n\n" + "\n".join(distinct.values()) if distinct else message


def key_of(line: str) -> str:
    """In lower case; empty if the line is no trailer."""
    found = _TRAILER.match(line)
    return found[1].lower() if found else ""
