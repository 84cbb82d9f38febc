"""Tasks that follow a command, a landing or a dropped run. Each is safe to repeat."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import select

from bot import lookups
from bot.gate.stacks import names_a_version
from bot.git.errors import LeaseLost, PushRefused
from bot.lookups.blocks import add_merge_labels
from bot.lookups.cached_checks import cached_checks
from bot.messages import merging
from bot.queue import branches
from bot.queue.closing import close_resolved
from bot.queue.probes import run_trunk_alone
from bot.queue.reconcile import current_queue
from bot.queue.stacking import move_base
from bot.queue.state import load_queue, merge_plan_of
from bot.queue.trunk import STRAGGLES_FOR, follow_trunk
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.queries import latest_entry, may_yet_land
from bot.store.queue_tables import Entry
from bot.store.tables import Task

MERGED_SHOWS_WITHIN = 60  # seconds; after that GitHub is taken to have missed the merge
DELETE_FOR = 86400  # seconds; a rule that forbids it may be there for good


async def after_landing(ctx: StepContext, task: Task) -> float | None:
    """Leave the PR closed and its branch as the repository wants it. May ask to be run again."""
    entry = await ctx.db.get_one(Entry, task.details["entry"])
    closes = merge_plan_of(entry).route.land == "push" and entry.branch == ctx.repo.default_branch
    closes = closes and (await ctx.github.permissions()).get("issues") == "write"
    branch = entry.own_branch or entry.branch
    pr = await ctx.github.read.landed_pull(entry.number, branch, issues=closes)
    if merge_plan_of(entry).route.land == "api" and not pr.is_open and pr.base != entry.branch:
        ctx.audit(ctx.handle, "landed elsewhere", entry.number, entry.landed_as, f"in {pr.base}")
        told = merging.landed_elsewhere(pr.base, entry.branch)
        await say(ctx, entry.number, f"entry {entry.id} elsewhere", told)
        return None
    if pr.head != entry.head:
        told = merging.pushed_too_late(entry.head, pr.head)
        await say(ctx, entry.number, f"entry {entry.id} pushed too late", told)
        return None
    if pr.is_open:
        route, waited = merge_plan_of(entry).route, ctx.now() - task.at
        if (route.land == "api" or route.method == "merge") and waited < MERGED_SHOWS_WITHIN:
            return ctx.now() + max(2, waited)
        await ctx.record()
        await ctx.github.edit_pull(entry.number, state="closed")
    if entry.own_branch and (pr.has_dependants or pr.deletes_merged_branches):
        await _free_branch(ctx, entry, entry.own_branch, delete=pr.deletes_merged_branches)
    if closes and not (pr.is_merged and pr.base == entry.branch):
        await close_resolved(ctx, entry, pr.linked_issues)
    return None


async def landing_in_doubt(ctx: StepContext, task: Task) -> float | None:
    """Watch for an ended entry's last write taking effect late, as nothing else would notice."""
    entry = await ctx.db.get_one(Entry, task.details["entry"])
    await follow_trunk(await load_queue(ctx, entry.branch))
    waited = ctx.now() - task.at
    if waited < STRAGGLES_FOR and await may_yet_land(ctx.db, entry):
        return ctx.now() + max(5, waited)
    return None


async def merge_labels(ctx: StepContext, task: Task) -> None:
    entry = await latest_entry(ctx.db, ctx.repo.id, task.number)
    if entry is None or not entry.is_active:
        return
    config = (await lookups.config(ctx)).config
    await add_merge_labels(ctx, config, await ctx.github.read.pull_request(task.number))


async def retest_trunk(ctx: StepContext, task: Task) -> None:
    entry = await ctx.db.get_one(Entry, task.details["entry"])
    queue = await current_queue(ctx, entry.branch)
    if not any(run.tell == entry.number and run.purpose == "retest" for run in queue.running):
        await run_trunk_alone(queue, [entry], tell=entry.number)
    ctx.wake_at(ctx.now())


async def delete_candidates(ctx: StepContext, task: Task) -> float | None:
    """Delete branches that GitHub would not. Sweeps do too, but an idle repository gets none."""
    await ctx.record()
    with suppress(PushRefused):
        await ctx.mirror.delete_branches(task.details["refs"])
        return None
    waited = ctx.now() - task.at
    return ctx.now() + waited / 2 if waited < DELETE_FOR else None


async def cancel_ci(ctx: StepContext, task: Task) -> None:
    for check in await cached_checks(ctx, task.details["commit"]):
        if check.kind == "workflow" and not check.finished:
            await ctx.record()
            await ctx.github.cancel_workflow_run(check.id)


async def _free_branch(ctx: StepContext, entry: Entry, branch: str, *, delete: bool) -> None:
    """Move the PRs that are based on the branch to the trunk: deleting it would close them."""
    if await ctx.mirror.fetch_branch(branch) != entry.head:  # it is gone, or has new work
        return
    if await branches.is_trunk(ctx, branch, ctx.repo.default_branch or entry.branch):
        return
    if any(pull.number != entry.number for pull in await ctx.github.open_pulls(head_branch=branch)):
        return
    dependants = [pull.number for pull in await ctx.github.open_pulls(base=branch)]
    if not await _is_spent(ctx, entry, branch, dependants):
        return
    for number in dependants:
        above = await latest_entry(ctx.db, ctx.repo.id, number)
        if not (above and above.state == "landed" and above.below == entry.id):
            await move_base(ctx, number, None, entry.branch)
    if delete:
        await ctx.record()
        with suppress(LeaseLost, PushRefused):
            await ctx.mirror.push(branch, None, expected=entry.head)


async def _is_spent(ctx: StepContext, entry: Entry, branch: str, dependants: Sequence[int]) -> bool:
    """Whether the branch existed for the entry's PR. One that may be a trunk is left as it is."""
    if await ctx.db.scalar(
        select(Entry.id).where(Entry.repo_id == entry.repo_id, Entry.below == entry.id).limit(1)
    ):
        return True  # a command took it as part of a stack
    if not dependants:
        return not names_a_version(branch)
    lower, upper = [await ctx.github.read.pull_request(n) for n in (entry.number, dependants[0])]
    if not await branches.doubts(ctx, upper, lower):
        return True
    declared = await ctx.github.stack_trunk(upper.number)
    return declared not in (None, branch)
