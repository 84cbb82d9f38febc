"""YAML bytes in; dicts, lists and strings out, within limits and with the line of each.

Scalars stay as they were typed, so `on` is not true and `3.10` is not 3.1. Only null is read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_BYTES = 512 * 1024
MAX_DEPTH = 32
MAX_ALIASES = 1_000
MAX_VALUES = 50_000  # with aliases expanded
MAX_EXPANDED_LENGTH = 4 * MAX_BYTES  # characters, likewise

_TOO_DEEP = f"the file nests more than {MAX_DEPTH} levels deep"
_NULLS = {"", "~", "null", "Null", "NULL"}


class ConfigError(Exception):
    """A file cannot be used. Each problem is one line of plain text."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


@dataclass(slots=True)
class Node:
    value: Any
    line: int
    children: dict[str | int, "Node"] = field(default_factory=dict)
    values: int = 1
    length: int = 0
    height: int = 0


def read_yaml(data: bytes) -> Node:
    if len(data) > MAX_BYTES:
        raise ConfigError([f"the file is larger than {MAX_BYTES // 1024} KiB"])
    data = data.replace("\xa0".encode(), b" ")  # indentation pasted from a web page
    try:
        return _Reader(yaml.parse(data, Loader=yaml.CBaseLoader)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise _refusal(
            line, _explain(error, b"".join(data.splitlines()[line - 1 : line]))
        ) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise _refusal(line, f"{error.reason}; save the file as UTF-8 text") from None
    except UnicodeDecodeError:  # libyaml lets some through in the %-escapes of tags
        raise _refusal(1, "a tag is not valid UTF-8") from None


def show(text: object) -> str:
    """Someone's text as short inline code, where it can mention no one and format nothing."""
    line = " ".join(str(text).replace("`", "'").split()) or '""'
    return f"`{line[:60]}…`" if len(line) > 60 else f"`{line}`"


def _explain(error: yaml.MarkedYAMLError, line: bytes) -> str:
    if line.startswith(b"```"):
        return "remove the Markdown code fence around the settings"
    if b"\t" in line:
        return "YAML is indented with spaces, not tabs"
    if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and may notice first
        return _TOO_DEEP
    if "alias" in (error.context or ""):
        return "put quotes around a value that starts with `*`"
    began = (
        f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    )
    return f"not valid YAML: {error.problem}{began}"


def _refusal(line: int, problem: str) -> ConfigError:
    return ConfigError([f"line {line}: {problem}"])


class _Reader:
    """Builds from the parser's events, so that a limit stops the work as soon as it is passed."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._aliases = self._values = self._length = 0

    def document(self) -> Node:
        root = Node(None, 1)
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), depth=0)
                if node.value is None:
                    continue
                if root.value is not None:
                    raise _refusal(node.line, "a second document starts here; remove the `---`")
                root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        node = Node(None, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), node.line, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _refusal(node.line, "put quotes around a value that starts with `!`")
        values, length = self._values, self._length
        self._spend(node.line, depth, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            node.value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            node.children.update(enumerate(self._items(depth)))
            node.value = [child.value for child in node.children.values()]
        else:
            node.children = self._entries(depth)
            node.value = {key: child.value for key, child in node.children.items()}
        node.values, node.length = self._values - values, self._length - length
        node.height = max((child.height + 1 for child in node.children.values()), default=0)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _items(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _entries(self, depth: int) -> dict[str | int, Node]:
        own: dict[str | int, Node] = {}
        items = self._items(depth)
        for key, item in zip(items, items, strict=True):
            if not isinstance(key.value, str):
                raise _refusal(key.line, "a key must be text")
            if first := own.get(key.value):
                raise _refusal(key.line, f"{show(key.value)} is already set on line {first.line}")
            own[key.value] = Node(item.value, key.line, item.children, height=item.height)
        if merged := own.pop("<<", None):
            for source in merged.children.values() if isinstance(merged.value, list) else [merged]:
                if not isinstance(source.value, dict):
                    raise _refusal(merged.line, "`<<` needs `key: value` pairs to merge")
                for name, child in source.children.items():
                    own.setdefault(name, child)
        return own

    def _alias(self, name: str, line: int, depth: int) -> Node:
        if (node := self._anchors.get(name)) is None:
            raise _refusal(line, f"{show('*' + name)} names no anchor; put a pattern in quotes")
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise _refusal(line, f"the file has more than {MAX_ALIASES:,} aliases")
        self._spend(line, depth + node.height, node.values, node.length)
        return node

    def _spend(self, line: int, depth: int, values: int, length: int) -> None:
        self._values += values
        self._length += length
        if depth > MAX_DEPTH:
            raise _refusal(line, _TOO_DEEP)
        if self._values > MAX_VALUES:
            raise _refusal(
                line, f"the file holds more than {MAX_VALUES:,} values, aliases included"
            )
        if self._length > MAX_EXPANDED_LENGTH:
            raise _refusal(line, f"aliases expand to more than {MAX_EXPANDED_LENGTH:,} characters")
