"""What a repository's workflows have to do with labels."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from bot.config.yaml_tree import ConfigError, read_yaml
from bot.workflows.signs import Document, mapping

_LABELER_ACTION = re.compile(r"[\w.-]+/labeler@", re.IGNORECASE)
_READS_LABELS = re.compile(r"\.labels?\b", re.IGNORECASE)
_QUOTED = re.compile(r"'([^'\n]{1,200})'|\"([^\"\n]{1,200})\"")
_NOT_NAMES = {
    "labeled",
    "unlabeled",
    "pull_request",
    "pull_request_target",
    "push",
    "true",
    "false",
}


def read_workflows(files: Iterable[bytes]) -> list[Document]:
    """Read the files that mention labels, even those that are no valid workflows."""
    documents = []
    for data in files:
        with suppress(ConfigError):
            if b"label" in data.lower() and isinstance(document := read_yaml(data).value, dict):
                documents.append(document)
    return documents


def runs_labeler(workflows: Iterable[Document], path: str) -> bool:
    """Whether some step hands the file at `path` to a labelling action."""
    for step in _mappings(list(workflows)):
        inputs = mapping(step.get("with"))
        if "uses" in step and any(str(each).removeprefix("./") == path for each in inputs.values()):
            return True
        if _LABELER_ACTION.match(str(step.get("uses"))) and "configuration-path" not in inputs:
            return True
    return False


def labels_that_steer(workflows: Iterable[Document]) -> set[str]:
    """Patterns for the labels that workflows look at. In doubt, a label counts."""
    patterns: set[str] = set()
    for workflow in workflows:
        names = {name for part in _mappings(workflow) for name in _named_labels(part)}
        patterns |= {f"*{name}*" if len(name) > 2 else name for name in names - _NOT_NAMES}
        if not names and _any_label_starts_it_with_secrets(workflow):
            patterns.add("*")
    return patterns


def _named_labels(part: Document) -> Iterator[str]:
    for key, value in part.items():
        if not isinstance(value, str):
            continue
        if _READS_LABELS.search(value):
            # A quoted list, as `fromJSON` takes, holds quoted names.
            for quoted in _QUOTED.findall(value):
                yield from _split("".join(quoted))
        elif "label" in key.lower():
            yield from _split(value)


def _split(text: str) -> Iterator[str]:
    names = (name.strip(" \t\"'[]").lower() for name in re.split(r"[,\n]", text))
    return (name for name in names if 0 < len(name) <= 50)


def _any_label_starts_it_with_secrets(workflow: Document) -> bool:
    return "'labeled'" in str(mapping(workflow.get("on")).get("pull_request_target"))


def _mappings(value: object) -> Iterator[Document]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _mappings(item)
