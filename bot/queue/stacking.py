"""The order that stacked entries keep within a queue."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import structlog

from bot.gate.reasons import GitHubRefused
from bot.github.errors import Refused, Unavailable
from bot.lifecycle.entries import Landing, RetargetAsked, Retargeting, Unreadable
from bot.lifecycle.retry import Failure
from bot.queue.state import QueueState
from bot.queue.transitions import apply, fail, recheck
from bot.step.context import StepContext
from bot.step.errors import REPOSITORY_WIDE, failure_of
from bot.store.queue_tables import Entry

log = structlog.get_logger()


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


async def retarget_when_due(queue: QueueState, entry: Entry) -> None:
    """Retarget the PR, but not at every pass: reads can go on showing the old base for a while."""
    ctx, phase = queue.ctx, entry.phase
    if isinstance(phase, Retargeting | Unreadable) and not phase.retry.is_due(ctx.now()):
        return ctx.wake_at(phase.retry.at)
    try:
        await retarget(queue, entry)
        failure = Failure("GitHub does not show the PR's new base yet")
    except REPOSITORY_WIDE:
        raise
    except Unavailable as error:
        failure = failure_of(error)
        log.warning("call failed", pr=entry.number, why=failure.cause)
    await apply(ctx, entry, RetargetAsked(failure))


async def retarget(queue: QueueState, entry: Entry) -> None:
    """Change the PR's base to the trunk. GitHub merges a PR into its base, and no other branch."""
    ctx = queue.ctx
    recheck(ctx, entry, ctx.now())
    try:
        await move_base(ctx, entry.number, entry.head, entry.branch)
    except Refused as refusal:
        await fail(ctx, entry, [GitHubRefused("retarget the PR", refusal.message)])


async def move_base(ctx: StepContext, number: int, head: str | None, trunk: str) -> None:
    ctx.audit(ctx.handle, "retargeted", number, head, f"to {trunk}")
    await ctx.record()
    await ctx.github.retarget(number, trunk)


def may_keep_stack(queue: QueueState, entry: Entry) -> bool:
    """Whether the entry may land as part of a stack of GitHub's own.

    GitHub merges those only if they are up to date, and then rewrites the heads above. So the
    stack is given up after a refusal, or if one of those heads is pinned.
    """
    was_refused = isinstance(entry.phase, Landing) and entry.phase.refusals
    return not was_refused and all(other.below != entry.id for other in queue.active)
