"""`.github/merge_rules.yaml`, in pytorchbot's format."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from bot.config.document import parse_document
from bot.config.fields import NamePattern, Section
from bot.config.yaml_tree import show

MERGE_RULES_PATH = ".github/merge_rules.yaml"

_INSIDE_WORDS = re.compile(r"\*\*(\w+)\*\*")


def _check_glob(glob: str) -> str:
    if found := re.search(r"[][{}()\\]", glob):
        raise ValueError(f"{show(glob)} holds {show(found[0])}; the wildcards are `*`, `**`, `?`")
    if glob == "-":
        raise ValueError("`-` must be followed by the paths to leave out")
    return glob


def _check_approver(name: str) -> str:
    if not re.fullmatch(r"@?[\w-]+(?:\[bot\]|/[\w.-]+)?", name):
        raise ValueError(f"{show(name)} is neither a login nor an `org/team`")
    return name.removeprefix("@")


Approver = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=200), AfterValidator(_check_approver)
]


class MergeRule(Section):
    name: NamePattern
    patterns: tuple[Annotated[NamePattern, AfterValidator(_check_glob)], ...] = Field(
        max_length=1_000
    )
    approved_by: tuple[Approver, ...]
    mandatory_checks_name: tuple[NamePattern, ...] = ()
    ignore_flaky_failures: bool = True


def parse_merge_rules(data: bytes) -> tuple[MergeRule, ...]:
    """Parse the file, or raise `ConfigError`."""
    return tuple(parse_document(data, list[MergeRule]))


def merge_rule_warnings(rules: tuple[MergeRule, ...]) -> list[str]:
    """What is valid, but lets in more or less than it seems to."""
    warnings = [] if rules else ["the file has no rules, so nothing can be merged"]
    for rule in rules:
        if not rule.approved_by:
            warnings.append(f"rule {show(rule.name)} needs no approval")
        warnings += [
            f"rule {show(rule.name)}: {show(glob)} also covers paths with {show(found[1])} "
            "inside a longer word"
            for glob in rule.patterns
            if (found := _INSIDE_WORDS.fullmatch(glob))
        ]
    return warnings
