"""The order that stacked entries keep within a queue."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from bot.facts import PullRequest
from bot.gate.reasons import GitHubRefused
from bot.github.errors import Refused
from bot.queue import outcomes
from bot.queue.state import QueueState
from bot.step.context import StepContext
from bot.store.queue_tables import Entry


def ready(queue: QueueState, aside: Collection[int]) -> list[Entry]:
    """Queued entries, less the stacks in which some PR waits for its checks or stands aside."""
    waiting = {
        entry
        for entry in queue.active
        if entry.number in aside or (entry.state == "checking" and not entry.has_turn)
    }
    unready = {entry.request_id for entry in waiting if entry.request_id}
    eligible: set[int] = set()
    for entry in sorted(queue.queued, key=lambda entry: len(entry.stacked_on)):
        waits = entry in waiting or entry.request_id in unready
        if not waits and all(lower.id in eligible for lower in queue.beneath(entry)):
            eligible.add(entry.id)
    return [entry for entry in queue.queued if entry.id in eligible]


def mates(queue: QueueState, entries: Sequence[Entry]) -> list[Entry]:
    """The other entries that the same commands asked for."""
    commands = {entry.request_id for entry in entries if entry.request_id}
    return [e for e in queue.active if e.request_id in commands and e not in entries]


def follow_retarget(queue: QueueState, entry: Entry, pr: PullRequest) -> None:
    """A stacked PR may be moved onto its trunk. The gate still objects if a person did that."""
    if pr.base == entry.branch:
        entry.base = pr.base


async def retarget(queue: QueueState, entry: Entry) -> None:
    """GitHub merges a PR into its base, and shows it as Merged only once it is there."""
    ctx = queue.ctx
    entry.recheck_at = ctx.now()
    ctx.wake_at(entry.recheck_at)
    try:
        await move_base(ctx, entry.number, entry.head, entry.branch)
    except Refused as refusal:
        await outcomes.fail(ctx, entry, [GitHubRefused("retarget the PR", refusal.message)])


async def move_base(ctx: StepContext, number: int, head: str | None, trunk: str) -> None:
    ctx.audit(ctx.handle, "retargeted", number, head, f"to {trunk}")
    await ctx.record()
    await ctx.github.retarget(number, trunk)


def may_keep_stack(queue: QueueState, entry: Entry) -> bool:
    """GitHub merges its own stacks only if they are up to date, and then rewrites the heads above.

    So the stack is given up after a refusal, or if one of those heads is pinned.
    """
    return not entry.refusals and all(other.below != entry.id for other in queue.active)
