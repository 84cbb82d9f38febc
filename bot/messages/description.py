"""Makes a pull request's text fit to be copied into a commit message."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})")
_OPENING = re.compile(r"\\.|`+|<!--")
_CC_LINE = re.compile(r" {0,3}cc:? +@[\w/-]+(?:[ \t,]+(?:and +)?@[\w/-]+)*[\s,.]*", re.IGNORECASE)
_STACK_HEADING = re.compile(r"Stack(?: from \[?ghstack\b.*)?:\s*")
_STACK_ENTRY = re.compile(r"[*-] (?:__->__ |\*\*)?(?:\(to be filled\)|#\d+)")
# Addresses are matched so as to be skipped whole.
_MENTION = re.compile(
    r"https?://\S+|<[^<>\s@]+@[^<>\s]+>|(?<![\w.+-])[^\W_][\w.+-]*_@[\w-]+\.\w"
    r"|(?<![A-Za-z0-9])(@)(?=[A-Za-z0-9])"
)
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)[^\n]{1,1000}?\1")
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_REPAIRS: dict[int, str | None] = {
    **dict.fromkeys([*range(0x09), *range(0x0E, 0x20), *range(0x7F, 0xA0), 0xFEFF]),
    **dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)]),  # these reorder text
    **dict.fromkeys([0x0B, 0x0C, 0x85, 0x2028, 0x2029], " "),
    **dict.fromkeys(range(0xD800, 0xE000), "\N{REPLACEMENT CHARACTER}"),
    **{0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)},
}
_SKIP_MARKER = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]", re.IGNORECASE)
_SKIP_TRAILER = re.compile(r"^([ \t]*skip)-(checks[ \t]*:)", re.IGNORECASE | re.MULTILINE)


def printable(text: str) -> str:
    """Drop control characters and terminal escapes. A stray byte is read as Windows-1252."""
    return _ESCAPE.sub("", re.sub(r"\r\n?", "\n", text)).translate(_REPAIRS)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def inert(text: str) -> str:
    """Keep text from notifying people or stopping CI. Commit messages have no code spans."""
    text = _MENTION.sub(lambda found: "@\N{ZERO WIDTH SPACE}" if found[1] else found[0], text)
    return without_skips(text)


def without_skips(text: str) -> str:
    return _SKIP_TRAILER.sub(r"\1 \2", _SKIP_MARKER.sub(r"(\1)", text))


def clean_description(body: str) -> str:
    """Drop HTML comments, `cc` lines and ghstack's list, wherever they are not code."""
    pieces = _pieces(printable(body))
    return "".join(piece if is_code else _without_notices(piece) for piece, is_code in pieces)


def resolved_issues(body: str, web_url: str, repository: str) -> list[tuple[str, int]]:
    """The repository, in lower case, and number after each closing keyword in the prose."""
    home = r"([A-Za-z0-9][\w-]{0,99}/(?!\.\.?[#/])[\w.-]{1,100})"
    closing = re.compile(
        rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s{{1,100}}"
        rf"(?:{home}?#|gh-|{re.escape(web_url)}/{home}/(?:issues|pull)/)(\d{{1,9}})\b",
        re.IGNORECASE | re.ASCII,
    )
    prose = (
        _CODE_SPAN.sub("…", piece) for piece, is_code in _pieces(printable(body)) if not is_code
    )
    found = (match for piece in prose for match in closing.findall(piece))
    return list(dict.fromkeys(((a or b or repository).lower(), int(n)) for a, b, n in found))


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """Split into prose, less its comments, and fenced code. One pass, whatever the input."""
    inline = _Inline(text)
    prose: list[str] = []
    at = 0
    while at < len(text):
        end = _line_end(text, at)
        line = text[at:end]
        if fence := _FENCE.match(line):
            closing = re.compile(rf"^[ \t>]*{fence[1]}+[ \t]*$", re.MULTILINE).search(text, end)
            end = _line_end(text, closing.start()) if closing else len(text)
            yield "".join(prose), False
            yield text[at:end], True
            prose = []
        elif line.startswith(("    ", "\t")) and (not prose or not prose[-1].strip()):
            yield "".join(prose), False
            yield line, True
            prose = []
        else:
            line, end = inline.without_comments(at, end)
            prose.append(line)
        at = end
    yield "".join(prose), False


class _Inline:
    """Tells comments from code spans, by an index of where each can end."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._last_close = text.rfind("-->")
        self._breaks = [found.start() for found in re.finditer(r"\n(?=[ \t]*\n|<!--|```)", text)]
        self._breaks.append(len(text))
        self._ticks: dict[int, list[int]] = defaultdict(list)
        for run in re.finditer("`+", text):
            self._ticks[len(run[0])].append(run.end())

    def without_comments(self, start: int, end: int) -> tuple[str, int]:
        """A line and where it ends, which is further on if a span or a comment runs over."""
        kept, at = [], start
        while found := _OPENING.search(self._text, at, end):
            at = found.end()
            if found[0] == "<!--" and self._last_close >= found.start() + 2:
                kept.append(self._text[start : found.start()])
                start = at = self._text.index("-->", found.start() + 2) + 3
            elif found[0].startswith("`"):
                at = self._span_end(len(found[0]), at)
            if at >= end:
                end = _line_end(self._text, at)
        line = "".join(kept) + self._text[start:end]
        return "" if kept and not line.strip() else line, end

    def _span_end(self, length: int, start: int) -> int:
        ends = self._ticks[length]
        index = bisect_right(ends, start)
        paragraph_end = self._breaks[bisect_right(self._breaks, start - 1)]
        return ends[index] if index < len(ends) and ends[index] <= paragraph_end else start


def _line_end(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)


def _without_notices(prose: str) -> str:
    lines = prose.split("\n")
    kept, in_stack = [], False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        heading = _STACK_HEADING.fullmatch(line) and _STACK_ENTRY.match(following)
        in_stack = bool(heading or (in_stack and _STACK_ENTRY.match(line)))
        if not in_stack and not _CC_LINE.fullmatch(line):
            kept.append(line)
    return "\n".join(kept)
