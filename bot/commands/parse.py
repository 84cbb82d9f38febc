"""Comment text in, at most one command out."""

import re
from collections.abc import Collection
from functools import lru_cache

from bot.commands.grammar import GENERAL_USAGE, VERBS
from bot.commands.line import parse_line
from bot.commands.model import Cancel, Command, Invalid
from bot.commands.prose import spoken_lines

MAX_COMMENT_LENGTH = 65_536
MAX_COMMAND_LINES = 20

# One straight after `@` stays: that is how people and bots defuse a mention. Joiners stay between
# letters of other scripts and inside emoji, where they mean something.
_INVISIBLE = re.compile(
    r"(?<!@)(?:[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
    r"|(?<![^\x00-\x7f])[\u200c\u200d]+|[\u200c\u200d](?![^\x00-\x7f]))"
)
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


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
