"""Who owns a path, by GitHub's reading of a CODEOWNERS file.

Patterns are kept in a tree of path segments, so a lookup visits only the rules that could fit.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Self

from bot.patterns import GlobSet

LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
MAX_BYTES = 3 * 1024 * 1024

_MAX_SEGMENT_LENGTH = 1_024  # four times the longest file name
_WORD = re.compile(r"(?:\\.|\S)+")
_OWNER = re.compile(r"@[\w-]+(?:/[\w.-]+)?|[^@\s]+@[\w-]+(?:\.[\w-]+)+")
_ESCAPE = re.compile(r"\\(.)")
_NO_RULE = -1


class _Node:
    def __init__(self, repeats: bool = False) -> None:
        self.repeats = repeats  # this node is a `**`
        self.names: dict[str, _Node] = {}
        self.globs: dict[str, _Node] = {}
        self.any_depth: _Node | None = None
        self.file_rule = self.directory_rule = _NO_RULE

    def add(self, segment: str) -> "_Node":
        if segment == "**":
            self.any_depth = self if self.repeats else self.any_depth or _Node(repeats=True)
            return self.any_depth
        if "*" in segment or "?" in segment:
            return self.globs.setdefault(segment, _Node())
        return self.names.setdefault(_ESCAPE.sub(r"\1", segment), _Node())

    @cached_property
    def _glob_set(self) -> GlobSet:
        return GlobSet(list(self.globs))

    def step(self, name: str) -> Iterable["_Node"]:
        if self.repeats:
            yield self
        if name in self.names:
            yield self.names[name]
        if self.globs:
            yield from (self.globs[glob] for glob in self._glob_set.matching(name))


class CodeOwners:
    def __init__(self) -> None:
        self._root = _Node()
        self._owners: list[tuple[str, ...]] = []

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Parse as GitHub does: a bad line is skipped, and a file over `MAX_BYTES` owns nothing."""
        rules = cls()
        if len(data) <= MAX_BYTES:
            for line in re.split(r"[\r\n]+", data.decode("utf-8-sig", errors="replace")):
                rules._add(line)
        return rules

    def owners_of(self, path: str) -> tuple[str, ...]:
        """The owners on the last line that matches, as written. Any one of them may approve."""
        *directories, file = path.strip("/").split("/")
        nodes, last = {self._root}, _NO_RULE
        for name in directories:
            nodes = _step(nodes, name)
            last = max([last, *(node.directory_rule for node in nodes)])
        last = max([last, *(node.file_rule for node in _step(nodes, file))])
        return () if last == _NO_RULE else self._owners[last]

    def _add(self, line: str) -> None:
        words = _WORD.findall(line)
        if not words or words[0].startswith(("#", "\\#", "!")):
            return
        pattern, owners = words[0], tuple(" ".join(words[1:]).partition("#")[0].split())
        segments = [segment for segment in pattern.split("/") if segment]
        if (
            not segments
            or "[" in _ESCAPE.sub("", pattern)
            or max(map(len, segments)) > _MAX_SEGMENT_LENGTH
            or not all(map(_OWNER.fullmatch, owners))
        ):
            return
        if "/" not in pattern.rstrip("/"):
            segments.insert(0, "**")
        one_level = pattern.endswith("/*")  # unlike git, GitHub keeps `docs/*` out of subfolders
        if segments[-1] == "**":
            segments.append("*")
        node = self._root
        for segment in segments:
            node = node.add(segment)
        if not pattern.endswith("/"):
            node.file_rule = len(self._owners)
        if not one_level:
            node.directory_rule = len(self._owners)
        self._owners.append(owners)


def _step(nodes: set[_Node], name: str) -> set[_Node]:
    here = nodes | {node.any_depth for node in nodes if node.any_depth}
    return {reached for node in here for reached in node.step(name)}
