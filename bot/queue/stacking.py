"""The order that stacked entries keep within a queue."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from bot.facts import PullRequest
from bot.gate.reasons import GitHubRefused
from bot.github import stacks
from bot.github.errors import Refused
from bot.queue import outcomes
from bot.queue.line import Line
from bot.store.queue_tables import Entry
from bot.work.context import Work


def ready(line: Line, aside: Collection[int]) -> list[Entry]:
    """Queued entries, less the stacks in which some PR waits for its checks or stands aside."""
    waiting = {
        entry
        for entry in line.active
        if entry.number in aside or (entry.state == "checking" and not entry.has_turn)
    }
    unready = {entry.request_id for entry in waiting if entry.request_id}
    eligible: set[int] = set()
    for entry in sorted(line.queued, key=lambda entry: len(entry.stacked_on)):
        waits = entry in waiting or entry.request_id in unready
        if not waits and all(lower.id in eligible for lower in line.beneath(entry)):
            eligible.add(entry.id)
    return [entry for entry in line.queued if entry.id in eligible]


def mates(line: Line, entries: Sequence[Entry]) -> list[Entry]:
    """The other entries that the same commands asked for."""
    commands = {entry.request_id for entry in entries if entry.request_id}
    return [e for e in line.active if e.request_id in commands and e not in entries]


def follow_retarget(line: Line, entry: Entry, pr: PullRequest) -> None:
    """A stacked PR may be moved onto its trunk. The gate still objects if a person did that."""
    if pr.base == entry.branch:
        entry.base = pr.base


async def retarget(line: Line, entry: Entry) -> None:
    """GitHub merges a PR into its base, and shows it as Merged only once it is there."""
    work = line.work
    entry.look_at = work.now()
    work.wake_at(entry.look_at)
    try:
        await move_base(work, entry.number, entry.head, entry.branch)
    except Refused as refusal:
        await outcomes.fail(work, entry, [GitHubRefused("retarget the PR", refusal.message)])


async def move_base(work: Work, number: int, head: str | None, trunk: str) -> None:
    work.audit(work.handle, "retargeted", number, head, f"to {trunk}")
    await work.record()
    await stacks.retarget(work.github.api, f"{work.github.path}/pulls/{number}", trunk)


def may_keep_stack(line: Line, entry: Entry) -> bool:
    """GitHub merges its own stacks only if they are up to date, and then rewrites the heads above.

    So the stack is given up after a refusal, or if one of those heads is pinned.
    """
    return not entry.refusals and all(other.below != entry.id for other in line.active)
