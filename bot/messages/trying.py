"""The comments about a `try`."""

from __future__ import annotations

from collections.abc import Sequence

from bot.facts import Check
from bot.messages.reasons import failures
from bot.messages.stacks import beneath
from bot.messages.text import code, link, listed, moment, short

REPLACES = " It replaces this PR's earlier try."


def started(
    head: str, branch: str, stacked_on: Sequence[int], ahead: Sequence[int], deadline: float
) -> str:
    tested = f"{short(head)} on top of {code(branch)}{beneath(stacked_on)}"
    text = f"### Try started\nI will test {tested}, and land nothing."
    if not ahead:
        return text
    others = listed(f"#{number}" for number in ahead)
    return f"{text} Tries take turns, so it waits for {others}, until {moment(deadline)} at most."


def no_turn() -> str:
    return "Other tries held the slot all that time."


def result(head: str, branch: str, commit: str, url: str, failed: Sequence[Check]) -> str:
    tested = f"{short(head)} on top of {code(branch)}, as {link(commit[:7], url)}"
    if failed:
        return f"### Try failed\nChecks failed for {tested}: {failures(failed)}."
    return f"### Try passed\nAll checks passed for {tested}."


def cancelled() -> str:
    return "### Try cancelled"
