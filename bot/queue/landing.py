"""Moves the trunk: a pre-merge check, a recorded intent, then one guarded write."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from sqlalchemy import delete

from bot.facts import PullRequest
from bot.gate.check_policy import combined
from bot.gate.reasons import Conflicts, GitHubRefused
from bot.git.build import Built, Change
from bot.git.errors import LeaseLost, PushRefused
from bot.github.errors import BaseModified, Postponed, Refused
from bot.lookups.blocks import merge_block
from bot.lookups.cached_checks import cached_checks
from bot.queue import candidates, check_run, outcomes, stacking
from bot.queue.authorship import change_of
from bot.queue.closing import note_resolved
from bot.queue.dry_merge import build
from bot.queue.entries import reconsider
from bot.queue.evaluate import read_together
from bot.queue.results import judge_run, read_checks
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.trunk import conclude, follow_trunk
from bot.queue.updating import retarget_once
from bot.step.context import backoff
from bot.step.errors import TRANSIENT_ERRORS
from bot.store.queries import contested, pauses
from bot.store.queue_tables import Entry, Landing, Run
from bot.store.tables import Request

# GitHub can refuse for a moment what it has just come to allow. The waits double from a second.
MAX_REFUSALS = 5
MAX_REFUSALS_IF_PASSING = 9
MAX_UNANSWERED = 40  # about twenty minutes, in all of which the PR could be read


async def land(queue: QueueState, entries: Sequence[Entry], run: Run | None) -> bool:
    """Whether they all landed. With no run, they land on their own checks alone."""
    ctx = queue.ctx
    if (retry_at := max(entry.retry_at for entry in entries)) > ctx.now():
        ctx.wake_at(retry_at)
        return False
    by_api = merge_plan_of(entries[0]).route.land == "api"
    if by_api and entries[0].base != queue.branch:
        await retarget_once(queue, entries[0])
        return False
    if max(entry.unanswered for entry in entries) >= MAX_UNANSWERED:
        await candidates.blame(
            queue, entries, GitHubRefused("land the PR", "it keeps failing with a server error")
        )
        ctx.wake_at(ctx.now())
        return False
    try:
        pulls = await _pre_merge_check(queue, entries, run)
    except TRANSIENT_ERRORS:
        for entry in (*entries, *stacking.mates(queue, entries)):  # to find out whose trouble it is
            entry.recheck_at = ctx.now()
        await ctx.db.commit()
        raise
    if pulls is None:
        return False
    changes = [await change_of(queue, entry, pulls[entry.number]) for entry in entries]
    built = await build(ctx, queue.row.tip, changes, ctx.committer)
    if not isinstance(built, Built) or (run and built.tree != run.tree):
        if run:
            run.valid_on = None
        elif not isinstance(built, Built):
            conflict = Conflicts(queue.branch, built.files, pulls[entries[0].number])
            await outcomes.fail(ctx, entries[0], [conflict])
        ctx.wake_at(ctx.now())
        return False
    if not await _still_wanted(queue, pulls, forced=bool(entries[0].options.force)):
        return False
    for entry in entries[:1] if by_api else entries:
        await _make_way(queue, entry)
    if any(entry.state != "queued" for entry in entries):
        return False
    if not by_api:
        for entry in entries:
            await note_resolved(ctx, entry, pulls[entry.number])
        return await _push(queue, entries, built, tested=run is not None)
    tested, preview = run is not None and len(entries) == 1, built.commits[entries[0].number]
    if not await _merge(queue, entries[0], changes[0], preview, tested=tested):
        return False
    return len(entries) == 1 or await land(queue, entries[1:], run)


async def _make_way(queue: QueueState, entry: Entry) -> None:
    merge_plan = merge_plan_of(entry)
    if merge_plan.own_check_required:
        await check_run.let_pass(queue.ctx, entry)
    if entry.base != queue.branch and merge_plan.route.method == "merge":
        await stacking.retarget(queue, entry)


async def _pre_merge_check(
    queue: QueueState, entries: Sequence[Entry], run: Run | None
) -> dict[int, PullRequest] | None:
    """Read everything afresh. None if anything differs from what the plan was made on."""
    ctx, tip = queue.ctx, queue.row.tip
    if run and run.ref and run.id not in queue.just_read:
        await read_checks(queue, run)
    entries_and_mates = [*entries, *stacking.mates(queue, entries)]
    before = [merge_plan_of(entry) for entry in entries]
    since = ctx.services.cache.mark()
    pulls = await read_together(ctx, entries_and_mates, since)
    for entry, pr in zip(entries_and_mates, pulls, strict=True):
        await reconsider(queue, entry, pr, since)
    unchanged = queue.row.tip == tip and await queue.config_is_current()
    for entry, merge_plan in zip(entries, before, strict=True):
        now = merge_plan_of(entry)
        unchanged &= entry.state == "queued" and now.route == merge_plan.route
        unchanged &= (now.updates_first, now.alone) == (merge_plan.updates_first, merge_plan.alone)
    if unchanged and run and run.ref:
        run.policy = combined([run.policy, *(merge_plan_of(entry).candidate for entry in entries)])
        await judge_run(queue, run, await cached_checks(ctx, run.commit))
        unchanged = run.state == "passed"
    elif unchanged and run and not merge_plan_of(entries[0]).own_checks_suffice:
        run.valid_on, unchanged = None, False
    if not unchanged:
        ctx.wake_at(ctx.now())
    return {pr.number: pr for pr in pulls} if unchanged else None


async def _still_wanted(queue: QueueState, numbers: Collection[int], *, forced: bool) -> bool:
    """A block, a command or a pause that has not been acted on yet goes first."""
    ctx = queue.ctx
    if not forced and await merge_block(ctx, queue.config, fresh=True):
        ctx.wake_at(ctx.now())
        return False
    if await contested(ctx.db, ctx.repo.id, Request.number.in_(list(numbers))):
        return False
    return not await pauses(ctx.db, ctx.repo.id, queue.branch, ctx.now())


async def _push(queue: QueueState, entries: Sequence[Entry], built: Built, *, tested: bool) -> bool:
    ctx = queue.ctx
    commits = {entry.id: built.commits[entry.number] for entry in entries}
    landing = await _begin(queue, built.tree, built.tip, commits, tested=tested)
    try:
        await ctx.mirror.push(queue.branch, built.tip, expected=landing.onto)
    except LeaseLost:
        for entry in entries:
            entry.unanswered = 0
        await follow_trunk(queue)
        ctx.wake_at(ctx.now())
        return False
    except PushRefused as refusal:
        await _refused(queue, landing, entries, GitHubRefused("move the trunk", refusal.reason))
        return False
    await conclude(queue, landing, commits)
    queue.row.tip_stale = False
    await ctx.db.commit()
    return True


async def _merge(
    queue: QueueState, entry: Entry, change: Change, preview: str, *, tested: bool
) -> bool:
    ctx, method = queue.ctx, merge_plan_of(entry).route.method
    ctx.github.check_write_budget()
    tree = await ctx.mirror.tree(preview)
    landing = await _begin(queue, tree, None, {entry.id: ""}, tested=tested)
    try:
        commit = await ctx.github.merge(
            entry.number,
            entry.head,
            method,
            change.message,
            keep_stack=stacking.may_keep_stack(queue, entry),
        )
    except Postponed as delay:
        await ctx.db.delete(landing)
        if delay.retry_at:  # a limit on the App is no fault of this PR's
            entry.unanswered = 0
        elif entry.unanswered >= MAX_UNANSWERED:
            await candidates.blame(queue, [entry], GitHubRefused("merge the PR", str(delay)))
        await ctx.db.commit()
        raise
    except Refused as refusal:
        await follow_trunk(queue)  # an earlier attempt may have merged it
        if entry.state == "queued":
            passing = isinstance(refusal, BaseModified)
            reason = GitHubRefused("merge the PR", refusal.message)
            await _refused(
                queue,
                landing,
                [entry],
                reason,
                most=MAX_REFUSALS_IF_PASSING if passing else MAX_REFUSALS,
            )
        return entry.state == "landed"
    await ctx.mirror.ensure(commit)
    await conclude(queue, landing, {entry.id: commit})
    queue.row.tip_stale = False
    await ctx.db.commit()
    return True


async def _begin(
    queue: QueueState, tree: str, pushed: str | None, commits: dict[int, str], *, tested: bool
) -> Landing:
    row = queue.row
    landing = Landing(
        repo_id=row.repo_id,
        branch=row.branch,
        onto=row.tip,
        tree=tree,
        pushed=pushed,
        commits=commits,
        tested=tested,
        at=queue.ctx.now(),
    )
    queue.ctx.db.add(landing)
    for entry_id in commits:
        queue.entries[entry_id].unanswered += 1
    row.tip_stale = True  # after a crash, the trunk is looked at before anything else
    await queue.ctx.record()
    return landing


async def _refused(
    queue: QueueState,
    landing: Landing,
    entries: Sequence[Entry],
    reason: GitHubRefused,
    most: int = MAX_REFUSALS,
) -> None:
    """The next attempt looks again, and so finds a push or a new rule if that was the cause."""
    ctx = queue.ctx
    await ctx.db.execute(delete(Landing).where(Landing.id == landing.id))
    for entry in entries:
        entry.refusals, entry.unanswered = entry.refusals + 1, 0
        entry.retry_at = ctx.now() + backoff(entry.refusals)
    if max(entry.refusals for entry in entries) >= most:
        await candidates.blame(queue, entries, reason)
    ctx.wake_at(ctx.now())
    await ctx.db.commit()
