"""Patterns that repositories supply. None of them can make matching backtrack without bound."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Generic, Self, TypeVar

import bracex
import re2  # type: ignore[import-untyped]

MAX_FILTER_LENGTH = 1_000
_CHARACTERS_PER_SET = 12_000  # of regex; keeps each automaton within RE2's memory budget
_MAX_BRACES = 16
_MAX_EXPANSIONS = 256
_Key = TypeVar("_Key")

_OPTIONS = re2.Options()
_OPTIONS.dot_nl = True
_OPTIONS.log_errors = False

_FILTER_PART = re.compile(
    r"(\*\*/|\*+)[?+]*|(?:(\[(?:[a-zA-Z0-9](?:-[a-zA-Z0-9])?|[._-])++\])|\\?(.))([?+]?)", re.DOTALL
)
_GLOB_PART = re.compile(r"\*+|\\?.", re.DOTALL)
_NAME_PART = re.compile(r"([@?*+!])\(|\[([!^]?+)(.[^\]]*)\]|\*(?:\*(?!\())*|\\?(.)", re.DOTALL)
_CLASS_PART = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)
_NUMBER_RANGE = re.compile(r"\{-?(\d+)\.\.-?(\d+)")


@lru_cache(maxsize=16_384)
def matches_name(pattern: str, name: str) -> bool:
    """Whether a check's name fits. Only `*` and `?` are special; case and stray spaces are not."""
    # fnmatch commits to the first fit after each star, so it costs at most pattern x name.
    return fnmatch.fnmatchcase(_tidy(name), _tidy(pattern).replace("[", "[[]"))


def matches_filter(pattern: str, ref: str) -> bool:
    """Whether a branch fits one pattern of a GitHub Actions filter. A malformed one fits none."""
    compiled = _compile_filter(pattern) if len(pattern) <= MAX_FILTER_LENGTH else None
    return compiled is not None and compiled.fullmatch(_utf8(ref)) is not None


def check_regex(pattern: str) -> str:
    """Return the pattern, or raise ValueError with the cause if `regex_finds` cannot use it."""
    _compile_regex(pattern)
    return pattern


def regex_finds(pattern: str, text: str) -> bool:
    return _compile_regex(pattern).search(_utf8(text)) is not None


class _RegexSet(Generic[_Key]):
    def __init__(self, regexes: Sequence[tuple[_Key, str]]) -> None:
        self._sets = []
        ends = zip(accumulate(len(regex) for _, regex in regexes), regexes, strict=True)
        for _, group in groupby(ends, key=lambda pair: pair[0] // _CHARACTERS_PER_SET):
            keys, automaton = [], re2.Set.FullMatchSet(_OPTIONS)
            for _, (key, regex) in group:
                keys.append(key)
                automaton.Add(_utf8(regex))
            automaton.Compile()
            self._sets.append((keys, automaton))

    def matching(self, name: str) -> Iterator[_Key]:
        encoded = _utf8(name)
        for keys, automaton in self._sets:
            for index in automaton.Match(encoded) or ():
                yield keys[index]


class GlobSet(_RegexSet[str]):
    """Many file name globs (`*`, `?` and backslash escapes), tried against a name at once."""

    def __init__(self, globs: Sequence[str]) -> None:
        super().__init__([(glob, _GLOB_PART.sub(_translate_glob, glob)) for glob in globs])


@dataclass(frozen=True, slots=True)
class PathGlob:
    """A whole-path glob in minimatch's syntax."""

    regexes: tuple[str, ...]  # one for each expansion of its braces
    negated: bool

    @classmethod
    def parse(cls, text: str, *, dot: bool) -> Self:
        """Parse a glob, or raise ValueError. With `dot`, wildcards match a leading dot too."""
        glob = text.lstrip("!")
        if len(text) > MAX_FILTER_LENGTH or glob.count("{") > _MAX_BRACES:
            raise ValueError(
                f"a glob may have {MAX_FILTER_LENGTH:,} characters and {_MAX_BRACES} `{{` at most"
            )
        if any(int(a) > 999 or int(b) > 999 for a, b in _NUMBER_RANGE.findall(glob)):
            raise ValueError("a range in braces may go up to 999")
        try:
            expansions = bracex.expand(glob, keep_escapes=True, limit=_MAX_EXPANSIONS)
        except bracex.ExpansionLimitException:
            raise ValueError(f"its braces give more than {_MAX_EXPANSIONS} globs") from None
        regexes = tuple(_translate_path(each.removeprefix("./"), dot) for each in expansions)
        return cls(regexes, negated=(len(text) - len(glob)) % 2 == 1)


class PathGlobSet:
    """Many whole-path globs, tried against each path at once."""

    def __init__(self, globs: Iterable[PathGlob]) -> None:
        self._globs = list(dict.fromkeys(globs))
        self._set = _RegexSet(
            [(index, regex) for index, glob in enumerate(self._globs) for regex in glob.regexes]
        )

    def select(self, paths: Sequence[str]) -> dict[PathGlob, int]:
        """For each glob, a mask in which bit N says whether path N fits."""
        masks = [bytearray(len(paths) // 8 + 1) for _ in self._globs]
        for place, path in enumerate(paths):
            for index in self._set.matching(f"/{path}".replace("/.", "/\0")[1:]):
                masks[index][place // 8] |= 1 << place % 8
        every = (1 << len(paths)) - 1
        return {
            glob: int.from_bytes(mask, "little") ^ (every if glob.negated else 0)
            for glob, mask in zip(self._globs, masks, strict=True)
        }


def _translate_path(glob: str, dot: bool) -> str:
    """Turn a glob into a regex. RE2 cannot look ahead, so NUL stands for a leading dot."""
    barred = "/" if dot else r"/\x00"
    name = "[^/]+" if dot else f"[^{barred}]+"
    *folders, last = re.split("/+", glob)
    regex = "".join(
        f"(?:{name}/)*" if folder == "**" else _translate_name(folder, barred) + "/"
        for folder in folders
    )
    return regex + (f"{name}(?:/{name})*" if last == "**" else _translate_name(last, barred))


def _translate_name(glob: str, barred: str) -> str:
    regex, closers = [], []
    for part in _NAME_PART.finditer(glob):
        group, negation, members, character = part.groups()
        if group == "!":
            raise ValueError("`!(…)` is not supported; start a glob with `!` to negate it")
        if group:
            regex.append("(?:")
            closers.append(")" + group.replace("@", ""))
        elif closers and part[0] in ("|", ")"):
            regex.append("|" if part[0] == "|" else closers.pop())
        elif members:
            choice = "[" + (f"^{barred}" if negation else "")
            regex.append(choice + _CLASS_PART.sub(_translate_member, members) + "]")
        elif part[0][0] in "*?":
            regex.append(f"[^{barred}]" + ("*" if part[0][0] == "*" else ""))
        elif character == "." and (barred == "/" or all(each == "(?:" for each in regex)):
            regex.append(r"[.\x00]")
        else:
            regex.append(_literal(character))
    if closers:
        raise ValueError("a `(` is not closed")
    return "".join(regex)


def _translate_member(part: re.Match[str]) -> str:
    first, last = part.groups()
    if last and last < first:
        raise ValueError("a range in `[…]` runs backwards")
    return _literal(first) + (f"-{_literal(last)}" if last else "")


@lru_cache(maxsize=1_024)
def _compile_regex(pattern: str) -> "re2._Regexp":
    if len(pattern) > MAX_FILTER_LENGTH:
        raise ValueError(f"a regular expression may have {MAX_FILTER_LENGTH:,} characters at most")
    try:
        return re2.compile(_utf8(pattern), _OPTIONS)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise ValueError(f"not a regular expression in RE2's syntax: {cause}") from None


def _translate_glob(part: re.Match[str]) -> str:
    # Written at a literal's length, since sets are filled by length.
    if part[0].startswith("*"):
        return "(?:.*)"
    return "(?:.)" if part[0] == "?" else _literal(part[0][-1])


@lru_cache(maxsize=1_024)
def _compile_filter(pattern: str) -> "re2._Regexp | None":
    try:
        return re2.compile(_utf8(_FILTER_PART.sub(_translate_filter, pattern)), _OPTIONS)
    except re2.error:  # such as the range [z-a]
        return None


def _translate_filter(part: re.Match[str]) -> str:
    stars, choice, character, repeat = part.groups()
    if stars:
        return {"*": "[^/]*", "**/": "(?:.*/)?"}.get(stars, ".*")
    return f"{choice or _literal(character)}{repeat}"


def _literal(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")
