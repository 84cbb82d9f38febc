"""Read the words after the handle against the grammar."""

import re
from collections import deque
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

from bot.commands.grammar import GENERAL_USAGE, VERBS, Option, Verb
from bot.commands.model import Command, Help, Invalid

MAX_LINE_LENGTH = 2_000

_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212, 0xFE63, 0xFF0D], "-")
_DOUBLE = '"\u201c\u201d\u201e\u00ab\u00bb\uff02'
_SINGLE = "'\u2018\u2019\u201a"
_QUOTES = _DOUBLE + _SINGLE + "`"
# A quote counts only at the edge of a word, so an apostrophe needs no escape.
_WORD = re.compile(
    "".join(
        rf"[{q}]((?:\\.|[^\\])*?)[{q}](?=[.!]*(?:\s|$)|,)[.!,]*|" for q in (_DOUBLE, _SINGLE, "`")
    )
    + rf"(?P<flag>[-{''.join(map(chr, _DASHES))}][^\s=]*)=|\S+"
)


class _Word(NamedTuple):
    text: str
    typed: str
    quoted: bool = False

    @property
    def plain(self) -> str:
        return self.text.translate(_DASHES)

    @property
    def flag(self) -> str | None:
        """The option's name, whatever the dashes: phones turn two into one long one."""
        if self.quoted or not re.match(r"-+[^\d-]", self.plain):
            return None
        return self.plain.lstrip("-").lower()


class _Mistake(Exception):
    def __init__(self, cause: str, wrong: _Word | None = None, right: str | None = None) -> None:
        self.cause, self.wrong, self.right = cause, wrong, right


def parse_line(line: str) -> Command:
    words = _split(line[:MAX_LINE_LENGTH])
    if not words:
        return Invalid(None, "No command follows the mention.", "help", GENERAL_USAGE)
    verb = _nearest_verb(words[0].plain.lower())
    try:
        if len(line) > MAX_LINE_LENGTH:
            raise _Mistake(f"The command is longer than {MAX_LINE_LENGTH:,} characters.")
        return _read(words)
    except _Mistake as mistake:
        usage = verb.usage if verb else GENERAL_USAGE
        return Invalid(verb.name if verb else None, mistake.cause, _mend(words, mistake), usage)


def _split(line: str) -> list[_Word]:
    words = []
    # The end of a sentence is not part of the command; an ellipsis or a question mark is doubt.
    for found in _WORD.finditer(re.sub(r"(?<![.!])(\.|!+)$", "", line.strip())):
        inner = next((text for text in found.group(1, 2, 3) if text is not None), None)
        if inner is None:
            words.append(_Word(found["flag"] or found[0], found["flag"] or found[0]))
            if found[0][0] in _QUOTES:
                break  # never closed, and looking again for each later one would be quadratic
        else:
            text = re.sub(r"""\\(["'\\])""", r"\1", " ".join(inner.split()))
            words.append(_Word(text, found[0], quoted=True))
    return words


def _read(words: list[_Word]) -> Command:
    first, *rest = words
    if first.plain.lower() == "help" or any(word.flag in ("h", "help") for word in words):
        return Help()
    verb = VERBS.get(first.plain.lower())
    if verb is None:
        near = _nearest_verb(first.plain.lower())
        raise _Mistake(f"{_show(first)} is not a command.", first, near.name if near else None)
    for word in rest:
        if not word.quoted and word.text[0] in _QUOTES:
            raise _Mistake(f"The quote that opens at {_show(word)} is not closed.")
    return verb.build(
        **(_read_names(verb, rest) if verb.takes_names else _read_options(verb, rest))
    )


def _read_names(verb: Verb, words: list[_Word]) -> dict[str, object]:
    for word in words:
        if word.flag:
            raise _Mistake(f"`{verb.name}` has no option {_show(word)}.")
    names = [word.text if word.quoted else word.text.strip(",") for word in words]
    if not any(names):
        raise _Mistake(f"`{verb.name}` needs at least one name.")
    return {"names": tuple(dict.fromkeys(filter(None, names)))}


def _read_options(verb: Verb, words: list[_Word]) -> dict[str, object]:
    given: dict[str, dict[str, object]] = {}
    rest = deque(words)
    while rest:
        option = _find_option(verb, rest.popleft())
        fields = {**option.sets, **_take_value(option, rest)}
        if given.setdefault(option.name, fields) != fields:
            raise _Mistake(f"`{option.name}` is given twice, with different values.")
    for group in verb.exclusive:
        if len(clash := [f"`{name}`" for name in group if name in given]) > 1:
            raise _Mistake(f"{' and '.join(clash)} cannot be used together.")
    missing = [f"`{o.written(o.name)}`" for o in verb.options if o.required and o.name not in given]
    if missing:
        raise _Mistake(f"`{verb.name}` needs {' and '.join(missing)}.")
    return {name: value for fields in given.values() for name, value in fields.items()}


def _find_option(verb: Verb, word: _Word) -> Option:
    spellings = {each.lstrip("-"): (each, o) for o in verb.options for each in o.spellings}
    if word.flag in spellings:
        return spellings[word.flag][1]
    name = word.flag or word.plain.lower()
    near = _nearest(name, spellings)
    right = verb.retired.get(name) or (spellings[near][0] if near else None)
    if word.flag:
        raise _Mistake(f"`{verb.name}` has no option {_show(word)}.", word, right)
    cause = f"{_show(word)} is not part of `{verb.name}`. Put remarks on a line of their own."
    raise _Mistake(cause, word, right if name in spellings else None)


def _take_value(option: Option, rest: deque[_Word]) -> dict[str, object]:
    if (value := option.value) is None:
        return {}
    if not rest or rest[0].flag:
        if option.value_optional:
            return {}
        raise _Mistake(f"`{option.name}` needs {value.expected}.")
    word = rest.popleft()
    text = word.text if word.quoted else word.plain
    if not value.accepts(text):
        cause = f"`{option.name}` needs {value.expected}, not {_show(word)}."
        raise _Mistake(cause, word, _nearest(text.lower(), value.choices))
    return {option.into: value.convert(text)}


def _mend(words: list[_Word], mistake: _Mistake) -> str | None:
    """The line with its misspellings put right, if that makes it a command."""
    for _ in range(3):
        if mistake.right is None:
            break
        right = _Word(mistake.right, mistake.right)
        words = [right if word is mistake.wrong else word for word in words]
        try:
            _read(words)
        except _Mistake as another:
            mistake = another
        else:
            return " ".join(word.typed for word in words)
    return None


def _nearest_verb(text: str) -> Verb | None:
    known = {name: verb for verb in VERBS.values() for name in (verb.name, *verb.mistaken_for)}
    near = text if text in known else _nearest(text, known)
    return known[near] if near else None


def _nearest(text: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(text[:40], list(known), n=1, cutoff=0.65)), None)


def _show(word: _Word) -> str:
    """Someone's word as inline code, where it can mention no one and format nothing."""
    text = word.text.replace("`", "'") or '""'
    return f"`{text[:40]}…`" if len(text) > 40 else f"`{text}`"
