"""Finds the command in a comment, outside what its writer quotes, shows or hides.

markdown-it reads the blocks. Its quote and inline rules take quadratic time on hostile text, and
what is inside a quote or a span is of no interest here, so those two are only skipped over.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from bot.commands.grammar import GENERAL_USAGE, VERBS
from bot.commands.line import parse_line
from bot.commands.model import Cancel, Command, Invalid

MAX_COMMENT_LENGTH = 65_536
MAX_COMMAND_LINES = 20

# One straight after `@` stays: that is how people and bots defuse a mention. Joiners stay between
# letters of other scripts and inside emoji, where they mean something.
_INVISIBLE = re.compile(
    r"(?<!@)(?:[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
    r"|(?<![^\x00-\x7f])[\u200c\u200d]+|[\u200c\u200d](?![^\x00-\x7f]))"
)
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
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


def parse(body: str, handles: Collection[str]) -> Command | None:
    """The command that `body` gives to one of `handles`, or None if it gives none."""
    if "@" not in body or not handles:
        return None
    address = _address(frozenset(handles))
    body = _INVISIBLE.sub("", body).replace("\r\n", "\n").replace("\r", "\n")
    if not address.search(body):
        return None
    if len(body) > MAX_COMMENT_LENGTH:
        return _refuse(f"The comment is longer than {MAX_COMMENT_LENGTH:,} characters.")

    body = _UNSTORABLE.sub("\ufffd", body)
    lines = {found[1]: None for line in spoken_lines(body) if (found := address.match(line))}
    if len(lines) > MAX_COMMAND_LINES:
        return _refuse(f"The comment holds more than {MAX_COMMAND_LINES} commands.")
    commands = list(dict.fromkeys(map(parse_line, lines)))
    if Cancel() in commands:
        return Cancel()
    if len(commands) > 1:
        verb = next(filter(None, map(_verb_of, commands)), None)
        return _refuse("The comment holds different commands, so none of them was run.", verb)
    return commands[0] if commands else None


@lru_cache(maxsize=16)
def _address(handles: frozenset[str]) -> re.Pattern[str]:
    names = "|".join(re.escape(name.removeprefix("@").removesuffix("[bot]")) for name in handles)
    return re.compile(
        rf"^[^\S\n]*+@(?:{names})(?:\[bot\])?(?:[,:]|(?=\s|$))(.*)", re.IGNORECASE | re.MULTILINE
    )


def _verb_of(command: Command) -> str | None:
    if isinstance(command, Invalid):
        return command.verb
    return next(verb.name for verb in VERBS.values() if verb.build is type(command))


def _refuse(cause: str, verb: str | None = None) -> Invalid:
    return Invalid(verb, f"{cause} Give one command in a new comment.", None, GENERAL_USAGE)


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
