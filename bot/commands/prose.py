"""Find the lines of a comment that its writer is saying, rather than quoting, showing or hiding.

markdown-it reads the blocks. Its quote and inline rules take quadratic time on hostile text, and
what is inside a quote or a span is of no interest here, so those two are only skipped over.
"""

import re
from collections import Counter
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

_SPAN = re.compile(
    r"\\[^\n]|(?P<ticks>`+)|(?P<comment><!--)|\]\([^()]*+\)|!\[[^\[\]]*+(?=\])"
    r"|<(?P<closing>/?)(?P<tag>[a-zA-Z][a-zA-Z0-9-]*+)(?:\s[^<>]*+)?>"
)
_TICKS = re.compile("`+")
_QUOTING_TAGS = {"blockquote", "q", "pre", "code", "samp", "kbd", "tt", "details", "del", "strike"}
_MAIL_TAIL = re.compile(
    r"""^(?:
        --[ ]$                                                           # a signature
      | [ ]*+-{2,}+[ ]?(?:original[ ]message|forwarded[ ]message)
      | begin[ ]forwarded[ ]message:
      | on[ ](?=.{0,200}[\d@]).{1,200}\n?.{0,100}\bwrote:[ ]*$
      | (?=.{0,100}\d).{0,200}(?:<\s?[^\s<>@]++@[^\s<>]++|\*\*\*@\*\*\*).{0,60}:[ ]*$  # translated
      | \**+(?:from|von|de):.*+\n\**+(?:sent|date|to|gesendet|envoyé|enviado)[ ]?:
      | reply[ ]to[ ]this[ ]email[ ]directly
    )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def _skip_quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Pass over a quote and its lazy continuation: the unmarked lines that run on from it."""

    def text(line: int) -> str:
        return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]

    if state.is_code_block(start) or not text(start).startswith(">"):
        return False
    if not silent:
        interrupters = state.md.block.ruler.getRules("blockquote")
        line = start + 1
        while (
            line < end
            and text(line - 1).strip("> \t")
            and not state.isEmpty(line)
            and not any(rule(state, line, end, True) for rule in interrupters)
        ):
            line += 1
        state.line = line
    return True


_BLOCKS = MarkdownIt("commonmark").disable("inline")
_BLOCKS.block.ruler.at(
    "blockquote", _skip_quote, {"alt": ["paragraph", "reference", "blockquote", "list"]}
)


def spoken_lines(body: str) -> Iterator[str]:
    """The lines outside quotes, code, HTML and e-mail tails. `body` has Unix line ends."""
    lines = body.split("\n")
    open_tags: Counter[str] = Counter()
    for token in _BLOCKS.parse(body):
        if token.map is None or token.type not in ("paragraph_open", "heading_open", "html_block"):
            continue
        block = "\n".join(lines[slice(*token.map)])
        if token.type == "html_block":
            if block.rfind("<!--") > block.rfind("-->"):
                return  # a browser hides all that follows
            _fold_spans(block, open_tags)
            continue
        said, *tail = _MAIL_TAIL.split(_fold_spans(block, open_tags), maxsplit=1)
        yield from said.split("\n")
        if tail:
            return


def _fold_spans(block: str, open_tags: Counter[str]) -> str:
    """Drop comments, and rejoin each line that starts inside a span or a quoting tag."""
    last_ticks = {len(run[0]): run.start() for run in _TICKS.finditer(block)}
    last_comment_end = block.rfind("-->")
    parts = ["<>"] if open_tags.total() else []
    position = 0

    def keep_up_to(end: int) -> None:
        text = block[position:end]
        parts.append(text.replace("\n", " ") if open_tags.total() else text)

    while span := _SPAN.search(block, position):
        keep_up_to(span.start())
        position = span.end()
        if span["comment"] and last_comment_end >= position - 2:
            position = block.index("-->", position - 2) + 3
            continue
        if span["ticks"] and last_ticks.get(len(span[0]), 0) >= position:
            position = next(r.end() for r in _TICKS.finditer(block, position) if r[0] == span[0])
        elif (tag := (span["tag"] or "").lower()) in _QUOTING_TAGS:
            open_tags[tag] = max(0, open_tags[tag] + (-1 if span["closing"] else 1))
        parts.append(block[span.start() : position].replace("\n", " "))
    keep_up_to(len(block))
    return "".join(parts)
