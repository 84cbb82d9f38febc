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
from bot.github.errors import Refused
from bot.lookups.pulls import observe
from bot.queue import outcomes, stacking
from bot.queue.state import QueueState, merge_plan_of
from bot.store.queue_tables import Entry

POLL = 10  # seconds between looks for the update, should its webhook be lost
TIMEOUT = 60  # seconds after which an update that has not shown is asked for again
MAX_ATTEMPTS = 3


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
        return ready
    order = list(dict.fromkeys(e for entry in ready for e in (*queue.beneath(entry), entry)))
    ahead = list(takewhile(lambda entry: not merge_plan_of(entry).updates_first, order))
    holder = next((entry for entry in queue.active if entry.has_turn), None)
    if holder:
        forced = [entry for entry in ahead if entry.options.force]
        return forced or await _take_turn(queue, holder)
    return ahead or await _take_turn(queue, next(iter(order), None))


def reason(entry: Entry) -> Reason:
    merge_plan = merge_plan_of(entry)
    if merge_plan.in_place and not merge_plan.route.update_first:
        return TestingInPlace(entry.branch, merge_plan.in_place)
    return UpdatingBranch(entry.branch)


async def _take_turn(queue: QueueState, entry: Entry | None) -> list[Entry]:
    """The entry, once it is up to date and its checks have passed."""
    if entry is None or entry.state != "queued":
        return []
    merge_plan = merge_plan_of(entry)
    entry.has_turn, entry.in_place = True, merge_plan.in_place or entry.in_place
    if entry.base != entry.branch:
        await retarget_once(queue, entry)
        return []
    await queue.ctx.mirror.ensure(queue.row.tip, entry.head)
    if await queue.ctx.mirror.is_ancestor(queue.row.tip, entry.head):
        return [entry]
    if merge_plan.in_place and merge_plan.needs_a_person:
        await outcomes.fail(
            queue.ctx, entry, [CannotTestInPlace(queue.branch, merge_plan.in_place, "actor")]
        )
        queue.ctx.wake_at(queue.ctx.now())
    elif merge_plan.update_voids_approval:
        voided = voided_approval(queue.branch, merge_plan.route, merge_plan.in_place)
        await outcomes.fail(queue.ctx, entry, [voided])
        queue.ctx.wake_at(queue.ctx.now())
    else:
        await _ask_for_update(queue, entry)
    return []


async def retarget_once(queue: QueueState, entry: Entry) -> None:
    """Reads can go on showing the old base for a while, and each request costs write budget."""
    ctx = queue.ctx
    if entry.retry_at <= ctx.now():
        entry.retry_at = ctx.now() + POLL
        await stacking.retarget(queue, entry)
    ctx.wake_at(entry.retry_at)


async def follow(queue: QueueState, entry: Entry, pr: PullRequest) -> None:
    """Pin the new head if it is the update that was asked for, and nothing else."""
    ctx = queue.ctx
    if entry.updating_since is None:
        return
    if pr.head == entry.head:
        if ctx.now() >= entry.updating_since + TIMEOUT:
            entry.updating_since = None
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
            entry.updating_since, entry.refusals = None, 0
            await ctx.db.commit()


async def _ask_for_update(queue: QueueState, entry: Entry) -> None:
    ctx, what = queue.ctx, "update the PR from the trunk"
    if entry.refusals >= MAX_ATTEMPTS:
        await outcomes.fail(ctx, entry, [GitHubRefused(what, "it accepted, and did nothing")])
        ctx.wake_at(ctx.now())
        return
    ctx.github.check_write_budget()
    entry.state, entry.updating_since, entry.recheck_at = "checking", ctx.now(), ctx.now() + POLL
    outcomes.wait_for(ctx, entry, [reason(entry)])
    await ctx.record()
    try:
        await ctx.github.update_branch(entry.number, entry.head)
    except Refused as refusal:
        # A push or a conflict may be the cause, and the next look says that better.
        entry.updating_since, entry.recheck_at = None, ctx.now() + 1
        if entry.refusals + 1 >= MAX_ATTEMPTS:
            causes: list[Reason] = [GitHubRefused(what, refusal.message)]
            if in_place := merge_plan_of(entry).in_place:
                causes.insert(0, CannotTestInPlace(queue.branch, in_place, "refused"))
            await outcomes.fail(ctx, entry, causes)
            ctx.wake_at(ctx.now())
    entry.refusals += 1
