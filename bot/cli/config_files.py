"""Judges a file by the same reader that the bot would use."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path, PurePath

from msgspec import Struct

from bot.config.merge_rules import MERGE_RULES_PATH, merge_rule_warnings, parse_merge_rules
from bot.config.model import CONFIG_PATH, parse_config
from bot.config.yaml_tree import MAX_BYTES, ConfigError
from bot.errors import UserError
from bot.housekeeping.files import check_file

CONFIG, RULES = PurePath(CONFIG_PATH), PurePath(MERGE_RULES_PATH)


class Finding(Struct, frozen=True):
    file: str
    problems: list[str]
    warnings: list[str]

    def lines(self) -> Iterator[str]:
        for each in *(self.problems or ["valid"]), *(f"warning: {w}" for w in self.warnings):
            yield f"{self.file}: {each}"


def examine(file: Path) -> Finding:
    """Check a file. One whose name has no other meaning is taken for a trunkline.yml."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from error
    warnings = [
        f"the bot reads {known.name}, not {file.name}"
        for known in (CONFIG, RULES)
        if file.stem.lower() == known.stem and file.name != known.name
    ]
    try:
        if file.stem.lower() == RULES.stem:
            warnings += merge_rule_warnings(parse_merge_rules(data))
        elif not check_file(file.name, data):
            parse_config(data)
    except ConfigError as error:
        return Finding(str(file), error.problems, warnings)
    return Finding(str(file), [], warnings)
