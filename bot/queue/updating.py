"""PRs take turns at being updated from the trunk, to be up to date or to be tested in place."""

from __future__ import annotations

from collections.abc import Collection
from itertools import takewhile

from bot.facts import PullRequest
from bot.gate.reasons import (
    CannotTestInPlace,
    GitHubRefused,
    Reason,
    TestingInPlace,
    UpdatingBranch,
)
from bot.gate.verdict import voided_approval
from bot.git.build import merged_tree
from bot.github.errors import Refused, Unavailable
from bot.lifecycle.entries import (
    UPDATE,
    Unreadable,
    UpdateAnswered,
    UpdateAsked,
    UpdateFailed,
    UpdateSeen,
    Updating,
    readable,
)
from bot.lookups.pulls import observe
from bot.queue import stacking
from bot.queue.early import early_entries
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import apply, fail
from bot.step.errors import REPOSITORY_WIDE, failure_of
from bot.store.queue_tables import Entry


async def eligible(queue: QueueState, aside: Collection[int]) -> list[Entry]:
    """The entries that may be tested and landed now.

    Those ahead of the first that must be updated go on. It then has the queue to itself, as any
    other landing would leave it behind again.
    """
    for entry in queue.active:
        if entry.has_turn and (entry.number in aside or not merge_plan_of(entry).updates_first):
            entry.has_turn = False
    ready = stacking.ready(queue, aside)
    if not any(entry.merge_plan and entry.merge_plan.updates_first for entry in queue.active):
        return [*ready, *early_entries(queue, aside)]
    order = list(dict.fromkeys(e for entry in ready for e in (*queue.beneath(entry), entry)))
    ahead = list(takewhile(lambda entry: not merge_plan_of(entry).updates_first, order))
    holder = next((entry for entry in queue.active if entry.has_turn), None)
    if holder:
        forced = [entry for entry in ahead if entry.options.force]
        return forced or await _take_turn(queue, holder)
    return ahead or await _take_turn(queue, next(iter(order), None))


async def _take_turn(queue: QueueState, entry: Entry | None) -> list[Entry]:
    """Update the entry if it is behind. Gives it once it is up to date and green."""
    if entry is None or entry.state != "queued":
        return []
    merge_plan = merge_plan_of(entry)
    entry.has_turn, entry.in_place = True, merge_plan.in_place or entry.in_place
    if entry.base != entry.branch:
        await stacking.retarget_when_due(queue, entry)
        return []
    await queue.ctx.mirror.ensure(queue.row.tip, entry.head)
    if await queue.ctx.mirror.is_ancestor(queue.row.tip, entry.head):
        return [entry]
    if merge_plan.in_place and merge_plan.needs_a_person:
        await fail(
            queue.ctx, entry, [CannotTestInPlace(queue.branch, merge_plan.in_place, "actor")]
        )
        queue.ctx.wake_at(queue.ctx.now())
    elif merge_plan.update_voids_approval:
        voided = voided_approval(queue.branch, merge_plan.route, merge_plan.in_place)
        await fail(queue.ctx, entry, [voided])
        queue.ctx.wake_at(queue.ctx.now())
    else:
        await _ask_for_update(queue, entry)
    return []


async def pin_update(queue: QueueState, entry: Entry, pr: PullRequest) -> None:
    """Pin the new head if it is the update that was asked for, and nothing else."""
    ctx, phase = queue.ctx, readable(entry.phase)
    if not isinstance(phase, Updating) or phase.stage != "sent" or pr.head == entry.head:
        return
    await ctx.mirror.ensure(pr.head, queue.row.tip)
    match await ctx.mirror.parents(pr.head):
        case (first, second) if (
            first == entry.head
            and await ctx.mirror.is_ancestor(second, queue.row.tip)
            and await merged_tree(ctx.mirror, first, second) == await ctx.mirror.tree(pr.head)
        ):
            ctx.audit(ctx.handle, "updated", entry.number, pr.head, f"from {entry.head}")
            await observe(ctx, entry.number, "own push", pr.head, ctx.now(), entry.commander)
            entry.head, entry.commit, entry.checks_since = pr.head, pr.head, ctx.now()
            await apply(ctx, entry, UpdateSeen())
            await ctx.db.commit()


async def _ask_for_update(queue: QueueState, entry: Entry) -> None:
    ctx, plan = queue.ctx, merge_plan_of(entry)
    if isinstance(entry.phase, Unreadable):  # it could not see the update
        return
    ctx.github.check_write_budget()
    reason: Reason = UpdatingBranch(entry.branch)
    if plan.in_place and not plan.route.update_first:
        reason = TestingInPlace(entry.branch, plan.in_place)
    await apply(ctx, entry, UpdateAsked(reason))
    if entry.is_active:
        await ctx.record()
        await apply(ctx, entry, await _request_update(queue, entry))
    if not entry.is_active or not entry.has_turn:  # the turn is the next one's
        ctx.wake_at(ctx.now())


async def _request_update(queue: QueueState, entry: Entry) -> UpdateAnswered | UpdateFailed:
    try:
        await queue.ctx.github.update_branch(entry.number, entry.head)
    except REPOSITORY_WIDE:
        raise
    except Unavailable as error:
        return UpdateFailed(failure_of(error))
    except Refused as refusal:
        causes: tuple[Reason, ...] = (GitHubRefused(UPDATE, refusal.message),)
        if in_place := merge_plan_of(entry).in_place:
            causes = CannotTestInPlace(queue.branch, in_place, "refused"), *causes
        return UpdateAnswered(causes)
    return UpdateAnswered()
