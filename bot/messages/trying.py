"""The comments about a `try`."""

from __future__ import annotations

from collections.abc import Sequence

from bot.facts import Check
from bot.messages.reasons import failures
from bot.messages.text import code, link, short


def started(head: str, branch: str) -> str:
    return f"### Try started\nI will test {short(head)} on top of {code(branch)}, and land nothing."


def result(head: str, branch: str, commit: str, url: str, failed: Sequence[Check]) -> str:
    tested = f"{short(head)} on top of {code(branch)}, as {link(commit[:7], url)}"
    if failed:
        return f"### Try failed\nChecks failed for {tested}: {failures(failed)}."
    return f"### Try passed\nAll checks passed for {tested}."


def cancelled() -> str:
    return "### Try cancelled"
