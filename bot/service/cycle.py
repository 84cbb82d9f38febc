"""One cycle to one repository: webhooks, catching up, commands, queues, then what follows."""

from __future__ import annotations

from functools import partial

from sqlalchemy import select, union

from bot.gate.reasons import GitHubRefused
from bot.github.errors import Denied
from bot.lookups.cached_checks import changed_commits
from bot.queue.candidates import retire_spent_runs
from bot.queue.reconcile import note_stall, reconcile_queue
from bot.queue.transitions import fail
from bot.service import deliveries
from bot.service.commands import take_commands
from bot.service.steps import attempt, describe, within
from bot.service.sweep import sweep
from bot.service.tasks import run_tasks, send_comments
from bot.step.context import Cycle, StepContext, backoff
from bot.step.errors import failure_of, retry_time
from bot.store.inbox import request_cycle
from bot.store.queries import active_entries
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import NO_REPOSITORY

MAX_DENIALS = 5  # cycles in a row, about half a minute: one odd answer must not empty a queue


async def reconcile_repository(cycle: Cycle) -> None:
    await _take_deliveries(cycle)
    if not await within(cycle, _is_served):
        return
    unswept = await attempt(cycle, _sweep_if_due)
    troubles = [unswept, *await take_commands(cycle)]
    if cycle.repo_id not in cycle.services.caught_up and not unswept:
        unswept = await attempt(cycle, _sweep_if_due)  # a command may have made it busy
        troubles.append(unswept)
    if isinstance(unswept, Denied):
        await attempt(cycle, partial(_stop_merges, unswept))
    if cycle.repo_id in cycle.services.caught_up:
        troubles += await _advance_queues(cycle)
    elif unswept:
        for branch in await within(cycle, _busy_branches):
            await attempt(cycle, partial(note_stall, branch, failure_of(unswept)))
    await send_comments(cycle)
    await run_tasks(cycle)
    await within(cycle, partial(_leave, [trouble for trouble in troubles if trouble]))


async def _take_deliveries(cycle: Cycle) -> None:
    batch = await within(cycle, partial(deliveries.waiting, "new"))
    await deliveries.process_batch(cycle, batch, deliveries.absorb)


async def _is_served(ctx: StepContext) -> bool:
    if not ctx.repo.active:
        ctx.repo.due_at = None
    return ctx.repo.active


async def _sweep_if_due(ctx: StepContext) -> None:
    """The scan watches idle repositories, many to a request, and asks for their sweeps."""
    repo, services = ctx.repo, ctx.services
    overdue = ctx.now() >= repo.swept_at + services.settings.sweep_seconds
    busy = (overdue or repo.id not in services.caught_up) and await _busy_branches(ctx)
    if repo.sweep_wanted or repo.lost_name or busy:
        await sweep(ctx)


async def _stop_merges(denial: Denied, ctx: StepContext) -> None:
    if ctx.repo.failures >= MAX_DENIALS:
        reason = GitHubRefused("let me read the repository", str(denial))
        for entry in await active_entries(ctx.db, ctx.repo.id):
            if entry.is_active:  # a stack stops together
                await fail(ctx, entry, [reason])


async def _advance_queues(cycle: Cycle) -> list[Exception | None]:
    advanced = set()

    async def advance_one(branch: str, ctx: StepContext) -> None:
        changed = await changed_commits(ctx)
        line = await reconcile_queue(
            ctx, branch, {commit: row.checks for commit, row in changed.items()}
        )
        advanced.add(branch)  # trouble with tidying up holds nobody up
        await retire_spent_runs(line)

    async def mark_judged(ctx: StepContext) -> None:
        for row in (await changed_commits(ctx)).values():
            row.changed = False

    branches = await within(cycle, _busy_branches)
    troubles = [await attempt(cycle, partial(advance_one, branch)) for branch in branches]
    for branch, error in zip(branches, troubles, strict=True):
        if error and branch not in advanced:
            await attempt(cycle, partial(note_stall, branch, failure_of(error)))
    if branches and not any(troubles):
        await within(cycle, mark_judged)
    return troubles


async def _busy_branches(ctx: StepContext) -> list[str]:
    entries = select(Entry.branch).where(Entry.state.in_(ACTIVE), Entry.repo_id == ctx.repo.id)
    runs = select(Run.branch).where(~Run.retired, Run.repo_id == ctx.repo.id)
    return sorted(await ctx.db.scalars(union(entries, runs)))


async def _leave(troubles: list[Exception], ctx: StepContext) -> None:
    repo, cycle, now = ctx.repo, ctx.cycle, ctx.now()
    repo.failures = repo.failures + 1 if troubles else 0
    repo.trouble = describe(troubles[0]) if troubles else None
    if await _busy_branches(ctx):
        cycle.wake_at(repo.swept_at + ctx.services.settings.sweep_seconds)
    if cycle.commands_found:
        cycle.wake_at(now)
    if troubles:
        retry_at = min(
            retry_time(trouble) or now + backoff(repo.failures, 30) for trouble in troubles
        )
        cycle.due_at = (
            retry_at if cycle.due_at is None or cycle.due_at <= now else min(cycle.due_at, retry_at)
        )
    if cycle.moved and repo.failures.bit_count() <= 1:  # at ever longer intervals
        request_cycle(ctx.db, NO_REPOSITORY, now)
    repo.due_at = cycle.due_at
