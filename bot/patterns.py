"""Patterns that repositories supply. None of them can make matching backtrack without bound."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby

import re2  # type: ignore[import-untyped]

MAX_FILTER_LENGTH = 1_000
_CHARACTERS_PER_SET = 2_000  # keeps each automaton within RE2's memory budget

_OPTIONS = re2.Options()
_OPTIONS.dot_nl = True
_OPTIONS.log_errors = False

_FILTER_PART = re.compile(
    r"(\*\*/|\*+)[?+]*|(?:(\[(?:[a-zA-Z0-9](?:-[a-zA-Z0-9])?|[._-])++\])|\\?(.))([?+]?)", re.DOTALL
)


@lru_cache(maxsize=16_384)
def matches_name(pattern: str, name: str) -> bool:
    """Whether a check's name fits. Only `*` and `?` are special; case and stray spaces are not."""
    # fnmatch commits to the first fit after each star, so it costs at most pattern x name.
    return fnmatch.fnmatchcase(_tidy(name), _tidy(pattern).replace("[", "[[]"))


def matches_filter(pattern: str, ref: str) -> bool:
    """Whether a branch fits one pattern of a GitHub Actions filter. A malformed one fits none."""
    compiled = _compile_filter(pattern) if len(pattern) <= MAX_FILTER_LENGTH else None
    return compiled is not None and compiled.fullmatch(_utf8(ref)) is not None


class GlobSet:
    """Many file name globs (`*`, `?` and backslash escapes), tried against a name at once."""

    def __init__(self, globs: Sequence[str]) -> None:
        self._sets = []
        ends = zip(accumulate(map(len, globs)), globs, strict=True)
        for _, group in groupby(ends, key=lambda pair: pair[0] // _CHARACTERS_PER_SET):
            batch = [glob for _, glob in group]
            automaton = re2.Set.FullMatchSet(_OPTIONS)
            for glob in batch:
                automaton.Add(_utf8(re.sub(r"\*+|\\?.", _translate_glob, glob, flags=re.DOTALL)))
            automaton.Compile()
            self._sets.append((batch, automaton))

    def matching(self, name: str) -> Iterator[str]:
        encoded = _utf8(name)
        for batch, automaton in self._sets:
            for index in automaton.Match(encoded) or ():
                yield batch[index]


def _translate_glob(part: re.Match[str]) -> str:
    if part[0].startswith("*"):
        return ".*"
    return "." if part[0] == "?" else _literal(part[0][-1])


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
