"""The errors in a failed check's log or output, in a form that two runs can be compared by."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

MAX_LINES = 300  # a job with more lines of errors is not compared
_LONGEST_LINE = 500
_LAST_WORDS = 3

_DECORATION = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_STEP = re.compile(r"^(?=##\[group\]Run |Post job cleanup\.)", re.MULTILINE)
_MARK = "##[error]"
_ALARM = re.compile(
    r"(?:error|exception)s?\b|\b(?:fail(?:s|ed|ures?|ing)?|fatal|panic(?:ked)?|not ok)\b"
    r"|segmentation fault|timed out|[●✕✖✗✘]|^e  |^\S+:\d+:\d+: "
)
# Lines that say what failed, the most telling kind first.
_NAMING = tuple(
    map(
        re.compile,
        (
            r"^(?:FAILED|FAIL:?|--- FAIL:|\[ +FAILED +\]|not ok|[●✕✖✗✘]) +\S|\S \.\.\. FAIL",
            r"\w(?:Error|Exception): \S|\bpanic(?::|ked at) \S",
            r"(?i)\b(?:error|fatal)(?:\[\w+\]| [a-z]+\d+)?: \S|^##\[error\]|^\S+:\d+:\d+: \S",
            r"(?i)^(?=.*\b(?:fail(?:ed|s)?|error)\b).*[a-z](?:_|::)[a-z]",
        ),
    )
)
# A line made of these alone says that a job failed, and not why.
_EMPTY_TALK = """a an and are at build builds canceled cancelled check checks ci code command
completed details error errors exit exited fail failed failing fails failure failures fatal for
found has have in is job jobs log logs more non not ok one operation or passed process returned run
s see some status step test tests the there was were with your zero"""
_EMPTY_WORDS = frozenset(_EMPTY_TALK.split())
_EXIT = re.compile(r"(?i)exit(?:ed with)?(?: code| status):? \d|^make(?:\[\d+\])?: \*\*\*")
_CHANCE = re.compile(
    r"\b\d{4}-\d\d-\d\d[T ][\d:.,]+Z?|\b\d+:\d\d:\d\d(?:[.,]\d+)?"  # moments
    r"|(?<![\w.])\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b|\[ *\d+%\]"  # durations, progress
    r"|\b0x[0-9a-f]{8,}\b|\b[0-9a-f]{40}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|/tmp/[\w.-]+|(?<=[a-z]):\d+(?::\d+)?(?=[:)]|$)"  # scratch folders, line numbers
    r"|,? ?\b\d+ (?:passed|skipped|deselected|warnings?|total)\b|^=+ | =+$|_{3,}"
)


class Evidence(Struct, frozen=True):
    """The errors of a failed check. Without `errors`, the cause is unknown."""

    headline: str = ""
    errors: tuple[str, ...] = ()  # lines that say what failed
    context: tuple[str, ...] = ()  # other alarming lines, the command and its last words

    def is_within(self, other: Evidence) -> bool:
        """Whether every error here also occurs in `other`, at least as often."""
        mine, theirs = (Counter(each.errors + each.context) for each in (self, other))
        return bool(self.errors) and mine <= theirs

    def says_more_than(self, job: str) -> bool:
        """Whether the errors say more than the job's name, unlike `unit_tests failed`."""
        return bool(_words(" ".join(self.errors)) - _words(job))


def from_log(log: str) -> Evidence:
    """Extract a log's errors, from the failed steps alone if it shows which they are."""
    steps = _STEP.split(_DECORATION.sub("", log))
    lines: list[str] = []
    for step in [step for step in steps if _MARK in step] or steps:
        if step.startswith("##[group]Run "):
            script, _, step = step.partition("##[endgroup]")
            lines.append(script.partition("\n")[0].strip())
        lines += _error_lines(step)
    return _weigh(lines)


def from_report(output: str, annotations: Iterable[str]) -> Evidence:
    marked = [_MARK + " ".join(annotation.split()) for annotation in annotations]
    return _weigh([*marked, *_error_lines(output)])


def _error_lines(text: str) -> Iterator[str]:
    """The lines that look like errors, and those after the last, in case of an unknown kind."""
    trailing: list[str] = []
    alarms = 0
    for line in filter(None, map(str.strip, text.splitlines())):
        if not _ALARM.search(line[:_LONGEST_LINE].lower()):
            trailing.append(line)
            continue
        yield line
        if (alarms := alarms + 1) > MAX_LINES:
            return
        if _rank(line) is not None:
            trailing.clear()
    yield from trailing[-_LAST_WORDS:]


def _weigh(lines: Sequence[str]) -> Evidence:
    ranked = [(_rank(line), line) for line in lines]
    named = [(rank, line) for rank, line in ranked if rank is not None]
    said = [line for line in lines if not _EXIT.search(line[:_LONGEST_LINE])] or lines or [""]
    key = min(named, key=lambda pair: pair[0])[1] if named else said[-1]
    headline = key.removeprefix(_MARK)[:_LONGEST_LINE]
    if len(lines) > MAX_LINES:
        return Evidence(headline)
    context = (_normalised(line) for rank, line in ranked if rank is None)
    return Evidence(headline, tuple(_normalised(line) for _, line in named), tuple(context))


def _rank(line: str) -> int | None:
    line = line[:_LONGEST_LINE]
    if not _words(line) or _EXIT.search(line) or line.startswith("##[group]"):
        return None
    return next((rank for rank, kind in enumerate(_NAMING) if kind.search(line)), None)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", text.lower())) - _EMPTY_WORDS


def _normalised(line: str) -> str:
    """The line without what differs between two runs of the same failure."""
    start, rest = " ".join(_CHANCE.sub("", line[:_LONGEST_LINE]).split()), line[_LONGEST_LINE:]
    return f"{start} {hashlib.sha256(rest.encode()).hexdigest()[:16]}" if rest else start
