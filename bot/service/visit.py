"""One visit to one repository: webhooks, catching up, commands, queues, then what follows."""

from __future__ import annotations

from functools import partial

from sqlalchemy import select, union

from bot.gate.reasons import GitHubRefused
from bot.github.errors import Denied
from bot.queue import outcomes
from bot.queue.advance import advance, note_stall
from bot.queue.candidates import retire_spent_runs
from bot.service import deliveries
from bot.service.commands import take_commands
from bot.service.followups import run_errands, send_notes
from bot.service.steps import attempt, describe, within
from bot.service.sweep import sweep
from bot.store.inbox import nudge
from bot.store.queries import active_entries
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import NO_REPOSITORY
from bot.work.context import Visit, Work, backoff
from bot.work.trouble import retry_time
from bot.work.watch import hinted_commits

MOST_DENIALS = 5  # visits in a row, about half a minute: one odd answer must not empty a queue


async def tend(visit: Visit) -> None:
    await _take_deliveries(visit)
    if not await within(visit, _is_served):
        return
    unswept = await attempt(visit, _sweep_if_due)
    troubles = [unswept, *await take_commands(visit)]
    if visit.repo_id not in visit.services.caught_up and not unswept:
        unswept = await attempt(visit, _sweep_if_due)  # a command may have made it busy
        troubles.append(unswept)
    if isinstance(unswept, Denied):
        await attempt(visit, partial(_stop_merges, unswept))
    if visit.repo_id in visit.services.caught_up:
        troubles += await _advance_queues(visit)
    elif unswept:
        for branch in await within(visit, _busy_branches):
            await attempt(visit, partial(note_stall, branch, describe(unswept)))
    await send_notes(visit)
    await run_errands(visit)
    await within(visit, partial(_leave, [trouble for trouble in troubles if trouble]))


async def _take_deliveries(visit: Visit) -> None:
    batch = await within(visit, partial(deliveries.waiting, "new"))
    await deliveries.sift(visit, batch, deliveries.absorb)


async def _is_served(work: Work) -> bool:
    if not work.repo.active:
        work.repo.due_at = None
    return work.repo.active


async def _sweep_if_due(work: Work) -> None:
    """The survey watches idle repositories, many to a request, and asks for their sweeps."""
    repo, services = work.repo, work.services
    overdue = work.now() >= repo.swept_at + services.settings.sweep_seconds
    busy = (overdue or repo.id not in services.caught_up) and await _busy_branches(work)
    if repo.sweep_wanted or repo.lost_name or busy:
        await sweep(work)


async def _stop_merges(denial: Denied, work: Work) -> None:
    if work.repo.failures >= MOST_DENIALS:
        reason = GitHubRefused("let me read the repository", str(denial))
        for entry in await active_entries(work.db, work.repo.id):
            if entry.state in ACTIVE:  # a stack stops together
                await outcomes.fail(work, entry, [reason])


async def _advance_queues(visit: Visit) -> list[Exception | None]:
    advanced = set()

    async def advance_one(branch: str, work: Work) -> None:
        hinted = await hinted_commits(work)
        line = await advance(work, branch, {commit: row.checks for commit, row in hinted.items()})
        advanced.add(branch)  # trouble with tidying up holds nobody up
        await retire_spent_runs(line)

    async def forget_hints(work: Work) -> None:
        for row in (await hinted_commits(work)).values():
            row.hinted = False

    branches = await within(visit, _busy_branches)
    troubles = [await attempt(visit, partial(advance_one, branch)) for branch in branches]
    for branch, error in zip(branches, troubles, strict=True):
        if error and branch not in advanced:
            await attempt(visit, partial(note_stall, branch, describe(error)))
    if branches and not any(troubles):
        await within(visit, forget_hints)
    return troubles


async def _busy_branches(work: Work) -> list[str]:
    entries = select(Entry.branch).where(Entry.state.in_(ACTIVE), Entry.repo_id == work.repo.id)
    runs = select(Run.branch).where(~Run.retired, Run.repo_id == work.repo.id)
    return sorted(await work.db.scalars(union(entries, runs)))


async def _leave(troubles: list[Exception], work: Work) -> None:
    repo, visit, now = work.repo, work.visit, work.now()
    repo.failures = repo.failures + 1 if troubles else 0
    repo.trouble = describe(troubles[0]) if troubles else None
    if await _busy_branches(work):
        visit.wake_at(repo.swept_at + work.services.settings.sweep_seconds)
    if visit.commands_found:
        visit.wake_at(now)
    if troubles:
        retry_at = min(
            retry_time(trouble) or now + backoff(repo.failures, 30) for trouble in troubles
        )
        visit.due_at = (
            retry_at if visit.due_at is None or visit.due_at <= now else min(visit.due_at, retry_at)
        )
    if visit.moved and repo.failures.bit_count() <= 1:  # at ever longer intervals
        nudge(work.db, NO_REPOSITORY, now)
    repo.due_at = visit.due_at
