"""Uses a PR's own CI as its run, where that tests the tree that would land.

A head that contains the trunk gives that tree however it is checked out. For any other, only each
job's log shows what it tested. Logs come when jobs end, so until then the run is a bet.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import partial

from bot import lookups
from bot.facts import Check
from bot.gate.checks import tally
from bot.gate.own_run import checked_out, witnesses
from bot.git.build import Built
from bot.github.job_logs import LogOutOfReach, read_log
from bot.lifecycle.retry import delay
from bot.lifecycle.runs import StillRunning, Triggered
from bot.lookups.cached_checks import cached_checks
from bot.lookups.pulls import observations, observe
from bot.queue import candidates, in_place
from bot.queue.dry_merge import dry_merge
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import apply_to_run, finish
from bot.step.context import StepContext
from bot.step.errors import TRANSIENT_ERRORS
from bot.store.queue_tables import Entry, Run

TESTED_TREE = "tested tree"  # an observation, by the job's id
LOG_TIMEOUT = 30  # seconds after a job's end, by which its log must be there
READ_AT_ONCE = 8


async def use_own_runs(queue: QueueState, waiting: Sequence[Entry]) -> None:
    """Settle the bets that can be, and adopt the own runs that are worth it."""
    for run in queue.running:
        if run.ref is None:
            await _follow(queue, run, waiting)
    made_at = await _tip_made_at(queue) if waiting else 0
    for entry in waiting:
        own = merge_plan_of(entry).own_run
        is_fresh = entry is waiting[0] or (own and made_at <= own.started_at)
        if is_fresh and _may_adopt(queue, entry) and _is_worth_it(queue, entry, waiting):
            await _adopt(queue, entry, waiting)


async def confirm(queue: QueueState, run: Run) -> None:
    """Reopen a passed own run unless the checks, as just read, still prove its tree."""
    entry = queue.entries[run.entries[0]]
    if not (
        await queue.ctx.mirror.contains(entry.head, run.onto)
        or await _contains_trunk(queue, entry)
        or await _tested(queue, entry, run.tree)
    ):
        apply_to_run(queue.ctx, run, StillRunning())


def _may_adopt(queue: QueueState, entry: Entry) -> bool:
    plan, is_ready = merge_plan_of(entry), entry.state == "queued"
    if not (plan.own_checks_suffice if is_ready else plan.own_run) or queue.beneath(entry):
        return False
    runs = [run for run in queue.runs if entry.id in run.entries]
    earlier = [run for run in runs if run.commit == entry.head]
    if any(run.state != "cancelled" for run in earlier):
        return False
    if not is_ready and any(run.set_aside or queue.is_valid(run) for run in runs):
        return False
    return bool(plan.in_place) or not any(run.failed for run in runs)


def _is_worth_it(queue: QueueState, entry: Entry, waiting: Sequence[Entry]) -> bool:
    """Whether it has had more time in CI than the other PRs' runs, which its landing would void."""
    now, plan, lost = queue.ctx.now(), merge_plan_of(entry), dict[Entry, float]()
    for run in queue.runs:
        if not run.retired and queue.is_valid(run):
            for other in set(queue.unlanded(run)) - {entry}:
                lost[other] = max(lost.get(other, 0), (run.ended_at or now) - run.started_at)
    if entry is waiting[0] and (plan.in_place or not lost):
        return True
    if not (own := plan.own_run) or any(other.priority > entry.priority for other in waiting):
        return False
    return (own.ended_at or now) - own.started_at > sum(lost.values())


async def _adopt(queue: QueueState, entry: Entry, waiting: Sequence[Entry]) -> None:
    ctx, plan, tip = queue.ctx, merge_plan_of(entry), queue.row.tip
    own = plan.own_run
    if await _contains_trunk(queue, entry):
        tree = await ctx.mirror.tree(entry.head)
        await in_place.learn(queue, entry, tree)
    elif own and own.is_provable and await _tip_made_at(queue) <= own.started_at:
        built = await dry_merge(ctx, tip, [entry])
        if not isinstance(built, Built):
            return
        tree, tested = built.tree, await _tested(queue, entry, built.tree)
        was_dropped = any(run.set_aside and run.commit == entry.head for run in queue.runs)
        if tested is False or (tested is None and was_dropped):
            return
    else:
        return
    run = candidates.new_run(queue, [entry], plan.candidate, entry.head, tree)
    apply_to_run(ctx, run, Triggered(needs_pull=False))
    run.passed = {}
    if own and entry.state != "queued":
        run.started_at = own.started_at
    await _follow(queue, run, waiting)
    await ctx.db.commit()


async def _follow(queue: QueueState, run: Run, waiting: Sequence[Entry]) -> None:
    ctx, entry = queue.ctx, queue.entries[run.entries[0]]
    if entry not in waiting or run.commit != entry.head or not queue.is_valid(run):
        return finish(ctx, run, "cancelled")
    plan, is_ready = merge_plan_of(entry), entry.state == "queued"
    tested = await _contains_trunk(queue, entry) or await _tested(queue, entry, run.tree)
    if tested is False or (is_ready and not plan.own_checks_suffice):
        run.set_aside = True
        return finish(ctx, run, "cancelled")
    if tested and (run.passed or not is_ready):  # so a run that was over at once is not timed
        passed = tally(await cached_checks(ctx, entry.head), plan.candidate).passed
        run.passed = {check.label: max(check.changed_at, run.started_at) for check in passed}
    if tested and is_ready:
        finish(ctx, run, "passed")


async def _tested(queue: QueueState, entry: Entry, tree: str) -> bool | None:
    """Whether each job that has passed tested this tree. None while a log is still to come."""
    ctx, plan = queue.ctx, merge_plan_of(entry)
    workflows = await lookups.workflows(ctx, queue.row.tip)
    checks = witnesses(await cached_checks(ctx, entry.head), plan.candidate, workflows)
    if checks is None or not (plan.own_run and plan.own_run.is_provable):
        return False
    known = await observations(ctx, entry.number, TESTED_TREE)
    trees = {check: known[str(check.id)].value for check in checks if str(check.id) in known}
    unread = [check for check in checks if check not in trees]
    while unread and set(trees.values()) <= {tree}:
        size = READ_AT_ONCE if trees else 1  # the first log usually settles a lost bet
        some, unread = unread[:size], unread[size:]
        found = await asyncio.gather(*(_read_tree(ctx, check) for check in some))
        for check, its_tree in zip(some, found, strict=True):
            waited = ctx.now() - check.changed_at
            if its_tree is None and waited < LOG_TIMEOUT:
                ctx.wake_at(ctx.now() + delay(waited))
                return None
            trees[check] = its_tree or ""
            await observe(
                ctx, entry.number, TESTED_TREE, str(check.id), ctx.now(), value=trees[check]
            )
    return set(trees.values()) <= {tree} and (bool(trees) or entry.state != "queued")


async def _read_tree(ctx: StepContext, check: Check) -> str | None:
    """The tree that the job's log shows, or "" if it shows none. None if it cannot be read now."""
    try:
        commit = await asyncio.to_thread(checked_out, await read_log(ctx.github, check.id) or "")
        if commit is None:
            return ""
        ask = partial(ctx.github.tree_of, commit)
        return await ctx.services.cache.get_or_load(("tree", ctx.repo.id, commit), ask) or ""
    except (LogOutOfReach, *TRANSIENT_ERRORS):
        return None


async def _contains_trunk(queue: QueueState, entry: Entry) -> bool:
    mirror, tip = queue.ctx.mirror, queue.row.tip

    async def ask() -> bool:
        await mirror.ensure(tip, entry.head)
        return await mirror.is_ancestor(tip, entry.head)

    return await queue.ctx.services.cache.get_or_load(("contains", tip, entry.head), ask)


async def _tip_made_at(queue: QueueState) -> float:
    """When the trunk's commit says that it was made. That proves nothing, but spares lost bets."""
    mirror, tip = queue.ctx.mirror, queue.row.tip

    async def ask() -> float:
        await mirror.ensure(tip)
        return await mirror.committed_at(tip)

    return await queue.ctx.services.cache.get_or_load(("made at", tip), ask)
