"""What doctor has to say."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

# `unknown` is a check that could not be made.
Level = Literal["ok", "warning", "fault", "unknown"]


class Finding(Struct, frozen=True):
    level: Level
    check: str
    text: str
    fix: str = ""
    repository: str | None = None


def exit_code(findings: Sequence[Finding]) -> int:
    """The exit code for the findings. 2 is left to mistakes on the command line."""
    levels = {finding.level for finding in findings}
    return 1 if "fault" in levels else 3 if "unknown" in levels else 0


def verdict(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.level for finding in findings)
    faults, warnings = (
        f"{counts[level]} {level}{'s' * (counts[level] != 1)}" for level in ("fault", "warning")
    )
    unfinished = " Some checks could not be made." if counts["unknown"] else ""
    return f"{faults}, {warnings}.{unfinished}"
