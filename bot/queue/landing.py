"""Moves the trunk: a pre-merge check, a recorded intent, then one guarded write."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import delete

from bot.facts import PullRequest
from bot.gate.check_policy import combined
from bot.gate.reasons import Conflicts
from bot.gate.verdict import MergePlan
from bot.git.build import Built, Change, Conflict
from bot.git.errors import GitError, LeaseLost, PushRefused
from bot.github.budget import Priority
from bot.github.errors import BaseModified, Postponed, Refused, Unavailable
from bot.lifecycle.entries import Landing, LandingBegun, LandingFailed, TrunkMoved, Unreadable
from bot.lifecycle.retry import Failure, Retry
from bot.lookups.blocks import merge_block
from bot.lookups.cached_checks import cached_checks
from bot.queue import check_run, own_runs, stacking
from bot.queue.authorship import change_of
from bot.queue.closing import note_resolved
from bot.queue.dry_merge import build
from bot.queue.entries import apply_reading
from bot.queue.evaluate import read_together
from bot.queue.results import judge_run, read_checks
from bot.queue.state import QueueState, merge_plan_of
from bot.queue.transitions import apply, fail, recheck
from bot.queue.trunk import conclude, follow_trunk
from bot.step.errors import REPOSITORY_WIDE, TRANSIENT_ERRORS, failure_of
from bot.store.queries import contested, pauses
from bot.store.queue_tables import Entry, LandingAttempt, Run
from bot.store.tables import Request


class Landed:
    pass


class Replan:
    """Something differs from what the plan was made on."""


class Waiting:
    """A command, a pause or a retarget goes first, and brings the next pass about."""


@dataclass(frozen=True, slots=True)
class RetryLater:
    """Nothing was moved."""

    retry: Retry


@dataclass(frozen=True, slots=True)
class InDoubt:
    """The write got no answer. The trunk will show whether it took effect."""

    retry: Retry


Outcome = Landed | Replan | Waiting | RetryLater | InDoubt


@dataclass(frozen=True, slots=True)
class _Ready:
    changes: list[Change]
    built: Built


async def land(queue: QueueState, entries: Sequence[Entry], run: Run | None) -> Outcome:
    """Land the entries, in order. With no run, they land on their own checks alone."""
    ctx = queue.ctx
    if (delay := _delay(entries)) and not delay.retry.is_due(ctx.now()):
        return delay
    by_api = merge_plan_of(entries[0]).route.land == "api"
    if by_api and entries[0].base != queue.branch:
        await stacking.retarget_when_due(queue, entries[0])
        return Waiting()
    try:
        ready = await _prepare(queue, entries, run, by_api=by_api)
    except REPOSITORY_WIDE:
        raise
    except TRANSIENT_ERRORS as error:
        for entry in (*entries, *stacking.mates(queue, entries)):  # to find out whose fault it is
            recheck(ctx, entry, ctx.now())
        return await _failed(queue, entries, LandingFailed(failure_of(error), "not sent"))
    if not isinstance(ready, _Ready):
        return ready
    if not by_api:
        return await _push(queue, entries, ready.built, tested=run is not None)
    first, *rest = entries
    preview, tested = ready.built.commits[first.number], run is not None and not rest
    outcome = await _merge(queue, first, ready.changes[0], preview, tested=tested)
    return await land(queue, rest, run) if rest and isinstance(outcome, Landed) else outcome


def _delay(entries: Sequence[Entry]) -> RetryLater | InDoubt | None:
    """The longest wait that an earlier failure has left on any of them."""
    delays: list[RetryLater | InDoubt] = []
    for entry in entries:
        match entry.phase:
            case Landing(Retry() as retry, unanswered=unanswered) if unanswered:
                delays.append(InDoubt(retry))
            case Landing(Retry() as retry) | Unreadable(retry):
                delays.append(RetryLater(retry))
    return max(delays, key=lambda delay: delay.retry.at, default=None)


async def _prepare(
    queue: QueueState, entries: Sequence[Entry], run: Run | None, *, by_api: bool
) -> _Ready | Replan | Waiting:
    """Do all that comes before the write: check, build, and make way."""
    ctx = queue.ctx
    if (pulls := await _pre_merge_check(queue, entries, run)) is None:
        return Replan()
    changes = [await change_of(queue, entry, pulls[entry.number]) for entry in entries]
    built = await build(ctx, queue.row.tip, changes, ctx.committer)
    if run and (isinstance(built, Conflict) or built.tree != run.tree):
        run.valid_on = None
        return Replan()
    if isinstance(built, Conflict):
        await fail(
            ctx, entries[0], [Conflicts(queue.branch, built.files, pulls[entries[0].number])]
        )
        return Replan()
    if not entries[0].options.force and await merge_block(ctx, queue.config, fresh=True):
        return Replan()
    if await _is_interrupted(queue, pulls):
        return Waiting()
    for entry in entries[:1] if by_api else entries:
        await _make_way(queue, entry)
    if any(entry.state != "queued" for entry in entries):
        return Replan()
    if by_api:
        ctx.github.check_write_budget(Priority.LANDING)
    else:
        for entry in entries:
            await note_resolved(ctx, entry, pulls[entry.number])
    return _Ready(changes, built)


async def _pre_merge_check(
    queue: QueueState, entries: Sequence[Entry], run: Run | None
) -> dict[int, PullRequest] | None:
    """Read everything afresh, and apply it. Gives the PRs, unless that has changed the plan."""
    ctx, tip = queue.ctx, queue.row.tip
    if run and run.ref and run.id not in queue.just_read:
        await read_checks(queue, run)
    entries_and_mates = [*entries, *stacking.mates(queue, entries)]
    planned = [merge_plan_of(entry) for entry in entries]
    since = ctx.services.cache.mark()
    pulls = await read_together(ctx, entries_and_mates, since)
    for entry, pr in zip(entries_and_mates, pulls, strict=True):
        await apply_reading(queue, entry, pr, since)
    unchanged = queue.row.tip == tip and await queue.config_is_current()
    if not unchanged or not all(map(_lands_as_planned, entries, planned)):
        return None
    if run and run.ref:
        run.policy = combined([run.policy, *(merge_plan_of(entry).candidate for entry in entries)])
        await judge_run(queue, run, await cached_checks(ctx, run.commit))
    elif run and not merge_plan_of(entries[0]).own_checks_suffice:
        run.valid_on = None
        return None
    elif run:
        await own_runs.confirm(queue, run)
    return {pr.number: pr for pr in pulls} if not run or run.state == "passed" else None


def _lands_as_planned(entry: Entry, planned: MergePlan) -> bool:
    def essentials(plan: MergePlan) -> object:
        return plan.route, plan.updates_first, plan.alone

    return entry.state == "queued" and essentials(merge_plan_of(entry)) == essentials(planned)


async def _is_interrupted(queue: QueueState, numbers: Collection[int]) -> bool:
    """Whether a command or a pause has come that has not been acted on yet."""
    ctx = queue.ctx
    return bool(
        await contested(ctx.db, ctx.repo.id, Request.number.in_(list(numbers)))
        or await pauses(ctx.db, ctx.repo.id, queue.branch, ctx.now())
    )


async def _make_way(queue: QueueState, entry: Entry) -> None:
    plan = merge_plan_of(entry)
    if plan.own_check_required:
        await check_run.let_pass(queue.ctx, entry)
    if entry.base != queue.branch and plan.route.method == "merge":
        await stacking.retarget(queue, entry)


async def _push(
    queue: QueueState, entries: Sequence[Entry], built: Built, *, tested: bool
) -> Outcome:
    ctx, what = queue.ctx, "move the trunk"
    commits = {entry.id: built.commits[entry.number] for entry in entries}
    attempt = await _begin(queue, built.tree, built.tip, commits, tested=tested)
    try:
        await ctx.mirror.push(queue.branch, built.tip, expected=attempt.onto)
    except LeaseLost:
        for entry in entries:
            await apply(ctx, entry, TrunkMoved())
        await follow_trunk(queue)
        return Replan()
    except PushRefused as refusal:
        await _withdraw(queue, attempt)
        return await _failed(
            queue, entries, LandingFailed(Failure(refusal.reason), "refused", what)
        )
    except REPOSITORY_WIDE:
        raise
    except (Unavailable, GitError) as error:
        return await _failed(queue, entries, LandingFailed(failure_of(error), "unanswered", what))
    return await _succeeded(queue, attempt, commits)


async def _merge(
    queue: QueueState, entry: Entry, change: Change, preview: str, *, tested: bool
) -> Outcome:
    ctx, method, what = queue.ctx, merge_plan_of(entry).route.method, "merge the PR"
    keep_stack = stacking.may_keep_stack(queue, entry)
    attempt = await _begin(
        queue, await ctx.mirror.tree(preview), None, {entry.id: ""}, tested=tested
    )
    try:
        commit = await ctx.github.merge(
            entry.number, entry.head, method, change.message, keep_stack=keep_stack
        )
    except Refused as refusal:
        await follow_trunk(queue)  # an earlier attempt may have merged it
        if entry.state == "landed":
            return Landed()
        await _withdraw(queue, attempt)
        failed = LandingFailed(Failure(refusal.message), "refused", what)
        if isinstance(refusal, BaseModified):
            failed = replace(failed, how="base modified")
        return await _failed(queue, [entry], failed)
    except REPOSITORY_WIDE:
        raise
    except Unavailable as error:
        failed = LandingFailed(failure_of(error), "unanswered", what)
        if isinstance(error, Postponed):
            await _withdraw(queue, attempt)
            failed = replace(failed, how="postponed")
        return await _failed(queue, [entry], failed)
    await ctx.mirror.ensure(commit)
    return await _succeeded(queue, attempt, {entry.id: commit})


async def _begin(
    queue: QueueState, tree: str, pushed: str | None, commits: dict[int, str], *, tested: bool
) -> LandingAttempt:
    """Record the intent, so that the write's fate can be learnt after a crash."""
    ctx, row = queue.ctx, queue.row
    attempt = LandingAttempt(
        repo_id=row.repo_id,
        branch=row.branch,
        onto=row.tip,
        tree=tree,
        pushed=pushed,
        commits=commits,
        tested=tested,
        at=ctx.now(),
    )
    ctx.db.add(attempt)
    for entry_id in commits:
        await apply(ctx, queue.entries[entry_id], LandingBegun())
    row.tip_stale = True  # the next pass starts by fetching the trunk
    await ctx.record()
    return attempt


async def _withdraw(queue: QueueState, attempt: LandingAttempt) -> None:
    await queue.ctx.db.execute(delete(LandingAttempt).where(LandingAttempt.id == attempt.id))


async def _succeeded(queue: QueueState, attempt: LandingAttempt, commits: dict[int, str]) -> Landed:
    await conclude(queue, attempt, commits)
    queue.row.tip_stale = False
    await queue.ctx.db.commit()
    return Landed()


async def _failed(queue: QueueState, entries: Sequence[Entry], event: LandingFailed) -> Outcome:
    """Count the failure. The next attempt checks again, and so finds a push or a new rule."""
    for entry in entries:
        await apply(queue.ctx, entry, replace(event, is_alone=len(entries) == 1))
    await queue.ctx.db.commit()
    return _delay(entries) or Replan()
