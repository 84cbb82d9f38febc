"""Reads `labeler.yml`, in pytorchbot's dialect and in those of `actions/labeler`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from bot.config.fields import did_you_mean, fold_key, nearest
from bot.config.yaml_tree import ConfigError, Node, read_yaml, show
from bot.patterns import PathGlob, PathGlobSet, check_regex

MAX_GLOBS = 10_000  # with braces expanded
_FILE_TESTS = (
    "any-glob-to-any-file",
    "any-glob-to-all-files",
    "all-globs-to-any-file",
    "all-globs-to-all-files",
)
_OPTIONS = ("changed-files", "head-branch", "base-branch")
_LIMITS = ("changed-files-labels-limit", "max-files-changed")


@dataclass(frozen=True, slots=True)
class Files:
    globs: tuple[PathGlob, ...]
    all_globs: bool = False
    all_files: bool = False


@dataclass(frozen=True, slots=True)
class Branch:
    regex: str
    is_head: bool


@dataclass(frozen=True, slots=True)
class Group:
    parts: tuple[Condition, ...]
    needs_all: bool = False


Condition = Files | Branch | Group


@dataclass(frozen=True, slots=True)
class Rule:
    label: str
    condition: Condition
    draft: bool | None = None


@dataclass(frozen=True, slots=True)
class Labeler:
    rules: tuple[Rule, ...]
    globs: PathGlobSet
    max_labels: int | None
    max_files: int | None


def leaves(condition: Condition) -> Iterator[Files | Branch]:
    if isinstance(condition, Group):
        for part in condition.parts:
            yield from leaves(part)
    else:
        yield condition


def parse_labeler(data: bytes) -> Labeler:
    root = read_yaml(data)
    if not isinstance(root.value, dict | None):
        raise _problem(root, "the file needs `label: globs` pairs")
    entries = {str(key).strip(): node for key, node in root.children.items()}
    max_labels, max_files = (_limit(entries.pop(key, None)) for key in _LIMITS)
    reader = _Reader()
    rules = tuple(reader.rule(label, node) for label, node in entries.items() if node.value)
    return Labeler(rules, PathGlobSet(reader.globs.values()), max_labels, max_files)


class _Reader:
    def __init__(self) -> None:
        self.globs: dict[tuple[str, bool], PathGlob] = {}
        self._expanded = 0

    def rule(self, label: str, node: Node) -> Rule:
        if not 0 < len(label) <= 50:
            raise _problem(node, "a label has 1 to 50 characters")
        if isinstance(node.value, dict):
            keys = dict(_entries(node, ("globs", "draft")))
            if "globs" not in keys:
                raise _problem(node, f"{show(label)} needs `globs`")
            return Rule(label, Files(self._globs(keys["globs"])), _flag(keys.get("draft")))
        if any(map(_is_version_5, _items(node))):
            return Rule(label, self._version_5(node))
        return Rule(label, Group(tuple(map(self._version_4, _items(node)))))

    def _version_4(self, item: Node) -> Condition:
        if isinstance(item.value, str):
            return Files(self._globs(item))
        tests = (
            Files(self._globs(globs), all_globs=True, all_files=key == "all")
            for key, globs in _entries(item, ("any", "all", *_OPTIONS))
        )
        return Group(tuple(tests), needs_all=True)

    def _version_5(self, node: Node) -> Condition:
        """Every `any` and `all` must hold. Options outside them join the first `any`."""
        anys: list[list[Condition]] = []
        alls: list[Condition] = []
        for item in _items(node):
            for key, value in _entries(item, ("any", "all", *_OPTIONS)):
                if key in _OPTIONS:
                    anys = anys or [[]]
                    anys[0] += self._option(key, value)
                    continue
                options = (pair for each in _items(value) for pair in _entries(each, _OPTIONS))
                tests = [test for pair in options for test in self._option(*pair)]
                if key == "any":
                    anys.append(tests)
                else:
                    alls += tests
        return Group((*(Group(tuple(tests)) for tests in anys), *alls), needs_all=True)

    def _option(self, key: str, node: Node) -> list[Condition]:
        if key != "changed-files":
            return [Branch(_regex(item), key == "head-branch") for item in _items(node)]
        return [
            Files(self._globs(globs, dot=True), test.startswith("all"), test.endswith("files"))
            for item in _items(node)
            for test, globs in _entries(item, _FILE_TESTS)
        ]

    def _globs(self, node: Node, *, dot: bool = False) -> tuple[PathGlob, ...]:
        return tuple(self._glob(item, dot) for item in _items(node))

    def _glob(self, node: Node, dot: bool) -> PathGlob:
        text = _text(node).strip("\u201c\u201d\u2018\u2019")
        if (text, dot) not in self.globs:
            try:
                glob = self.globs[text, dot] = PathGlob.parse(text, dot=dot)
            except ValueError as error:
                raise _problem(node, f"{show(text)}: {error}") from None
            self._expanded += len(glob.regexes)
            if self._expanded > MAX_GLOBS:
                raise _problem(node, f"the file has more than {MAX_GLOBS:,} globs")
        return self.globs[text, dot]


def _is_version_5(item: Node) -> bool:
    return isinstance(item.value, dict) and any(
        _spelt(key) in _OPTIONS or any(isinstance(each.value, dict) for each in _items(value))
        for key, value in item.children.items()
    )


def _items(node: Node) -> list[Node]:
    items = node.children.values() if isinstance(node.value, list) else [node]
    return [item for item in items if item.value is not None]


def _entries(node: Node, known: tuple[str, ...]) -> Iterator[tuple[str, Node]]:
    keys = f"`{'`, `'.join(known)}`"
    if not isinstance(node.value, dict):
        raise _problem(node, f"one of the keys {keys} is needed here")
    for typed, child in node.children.items():
        if (key := _spelt(typed)) not in known:
            hint = did_you_mean(nearest(key, known)) or f"; the keys here are {keys}"
            raise _problem(child, f"unknown key {show(typed)}{hint}")
        yield key, child


def _spelt(key: object) -> str:
    return fold_key(key).replace("_", "-")


def _text(node: Node) -> str:
    if not isinstance(node.value, str):
        raise _problem(node, "text is needed here; put quotes around the pattern")
    return node.value.strip()


def _regex(node: Node) -> str:
    try:
        return check_regex(_text(node))
    except ValueError as error:
        raise _problem(node, f"{show(node.value)}: {error}") from None


def _flag(node: Node | None) -> bool | None:
    if node is None or node.value is None:
        return None
    if (word := str(node.value).strip().lower()) not in ("true", "false"):
        raise _problem(node, f"`draft` needs `true` or `false`, not {show(node.value)}")
    return word == "true"


def _limit(node: Node | None) -> int | None:
    if node is None:
        return None
    if not (text := str(node.value).strip()).isdecimal() or len(text) > 9:
        raise _problem(node, f"a limit needs a whole number, not {show(text)}")
    return int(text)


def _problem(node: Node, text: str) -> ConfigError:
    return ConfigError([f"line {node.line}: {text}"])
