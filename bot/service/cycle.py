"""One cycle of one repository: webhooks, the sweep, commands, queues, comments and tasks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from sqlalchemy import select, union

from bot.gate.reasons import GitHubRefused
from bot.github.errors import Denied
from bot.lifecycle.retry import EXPLAIN_AFTER, Retry
from bot.lookups.cached_checks import changed_commits
from bot.queue.candidates import retire_spent_runs
from bot.queue.reconcile import note_stall, reconcile_queue
from bot.queue.transitions import fail
from bot.service import deliveries
from bot.service.commands import take_commands
from bot.service.steps import attempt, within
from bot.service.sweep import sweep
from bot.service.tasks import run_tasks, send_comments
from bot.step.context import Cycle, StepContext
from bot.step.retries import Retries
from bot.store.inbox import request_cycle
from bot.store.queries import active_entries
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import NO_REPOSITORY, OutboxComment, Request

SWEEP = "sweep"


async def reconcile_repository(cycle: Cycle) -> None:
    batch = await within(cycle, partial(deliveries.waiting, "new"))
    await deliveries.process_batch(cycle, batch, deliveries.absorb)
    if (steps := await within(cycle, _begin)) is None:
        return
    caught_up, earlier = cycle.services.caught_up, steps.retries.get(SWEEP)
    error = await _sweep(steps)
    stuck = await take_commands(cycle)
    if cycle.repo_id not in caught_up and not error:
        error = await _sweep(steps)  # a command may have made it busy
    # One odd answer must not empty a queue, even at the end of an outage.
    is_repeat = earlier and earlier.failure.cause == str(error)
    if isinstance(error, Denied) and is_repeat and steps.retries[SWEEP].duration >= EXPLAIN_AFTER:
        await attempt(cycle, partial(_stop_merges, error))
    if cycle.repo_id in caught_up:
        await _advance_queues(steps)
    elif SWEEP in steps.retries:
        for branch in await within(cycle, _busy_branches):
            await steps.explain(SWEEP, branch)
    await send_comments(cycle)
    await run_tasks(cycle)
    await within(cycle, partial(_finish, steps, list(stuck.values())))


@dataclass
class _Steps:
    """Paces the steps that fail, each by its own retry, whatever starts the cycle."""

    cycle: Cycle
    retries: Retries[str]

    def is_due(self, name: str) -> bool:
        now = self.cycle.services.clock()
        return self.cycle.accepted_command or self.retries.is_due(name, now)

    def note(self, name: str, error: Exception | None) -> None:
        self.retries.note(name, error, self.cycle.services.clock())
        self.cycle.has_failed |= error is not None

    async def explain(self, name: str, branch: str) -> None:
        """Tell a queue which step holds it up. Between attempts too, so that deadlines hold."""
        await attempt(self.cycle, partial(note_stall, branch, self.retries[name]))


async def _begin(ctx: StepContext) -> _Steps | None:
    """Gives None for a repository that the bot does not serve."""
    if not ctx.repo.active:
        ctx.repo.due_at = None
        return None
    if ctx.services.settings.writes_per_hour:
        ctx.github.note_backlog(await _backlog(ctx))
    return _Steps(ctx.cycle, Retries(ctx.repo.retries or {}))


async def _backlog(ctx: StepContext) -> int:
    queued = select(Entry.number).where(Entry.state.in_(ACTIVE), Entry.repo_id == ctx.repo.id)
    asking = select(Request.number).where(Request.repo_id == ctx.repo.id, Request.outcome.is_(None))
    return len((await ctx.db.scalars(union(queued, asking))).all())


async def _sweep(steps: _Steps) -> Exception | None:
    if not steps.is_due(SWEEP):
        return None
    error = await attempt(steps.cycle, _sweep_if_wanted)
    steps.note(SWEEP, error)
    return error


async def _sweep_if_wanted(ctx: StepContext) -> None:
    """Sweep a busy repository. The scan watches idle ones, and asks for their sweeps."""
    repo, services = ctx.repo, ctx.services
    overdue = ctx.now() >= repo.swept_at + services.settings.sweep_seconds
    busy = (overdue or repo.id not in services.caught_up) and await _busy_branches(ctx)
    if repo.sweep_wanted or repo.lost_name or busy:
        await sweep(ctx)


async def _stop_merges(denial: Denied, ctx: StepContext) -> None:
    reason = GitHubRefused("let me read the repository", str(denial))
    for entry in await active_entries(ctx.db, ctx.repo.id):
        if entry.is_active:  # a stack stops together
            await fail(ctx, entry, [reason])


async def _advance_queues(steps: _Steps) -> None:
    cycle, advanced = steps.cycle, set()

    async def advance(branch: str, cleans_up: bool, ctx: StepContext) -> None:
        changed = await changed_commits(ctx)
        queue = await reconcile_queue(
            ctx, branch, {commit: row.checks for commit, row in changed.items()}
        )
        advanced.add(branch)
        if cleans_up:
            await retire_spent_runs(queue)

    async def mark_judged(ctx: StepContext) -> None:
        for row in (await changed_commits(ctx)).values():
            row.changed = False

    branches = await within(cycle, _busy_branches)
    for name in list(steps.retries):
        if name != SWEEP and name.partition(" ")[2] not in branches:
            del steps.retries[name]
    for branch in branches:
        name, cleanup = f"queue {branch}", f"cleanup {branch}"
        if steps.is_due(name):
            cleans_up = steps.is_due(cleanup)
            error = await attempt(cycle, partial(advance, branch, cleans_up))
            steps.note(name, None if branch in advanced else error)
            if branch in advanced and (cleans_up or error):  # a failed cleanup holds nobody up
                steps.note(cleanup, error)
        if name in steps.retries:
            await steps.explain(name, branch)
        if cleanup in steps.retries and branch not in advanced:  # it now waits for the pass
            del steps.retries[cleanup]
    if branches and len(advanced) == len(branches):
        await within(cycle, mark_judged)


async def _busy_branches(ctx: StepContext) -> list[str]:
    entries = select(Entry.branch).where(Entry.state.in_(ACTIVE), Entry.repo_id == ctx.repo.id)
    runs = select(Run.branch).where(~Run.retired, Run.repo_id == ctx.repo.id)
    return sorted(await ctx.db.scalars(union(entries, runs)))


async def _failing_comment(ctx: StepContext) -> str | None:
    """Why comments cannot be posted, which no comment can say."""
    due = OutboxComment.lane == "merge", OutboxComment.due_at > ctx.now()
    query = select(OutboxComment.retry).where(*due, OutboxComment.repo_id == ctx.repo.id)
    for retry in await ctx.db.scalars(query.order_by(OutboxComment.id).limit(1)):
        if retry and retry.duration >= EXPLAIN_AFTER and not retry.failure.not_before:
            return f"comments cannot be posted: {retry.failure.cause}"
    return None


async def _finish(steps: _Steps, stuck: list[Retry], ctx: StepContext) -> None:
    """Store what is failing, and when the next cycle is due."""
    repo, cycle, now = ctx.repo, ctx.cycle, ctx.now()
    if repo.id not in ctx.services.caught_up:  # the queues wait for the sweep, and so do these
        for name in steps.retries.keys() - {SWEEP}:
            del steps.retries[name]
    retries = [*steps.retries.values(), *stuck]
    repo.retries = dict(steps.retries) or None
    repo.failures = repo.failures + cycle.has_failed if retries else 0
    cause = retries[0].failure.cause if retries else cycle.lasting_failure
    repo.trouble = cause or await _failing_comment(ctx)
    for retry in retries:
        cycle.wake_at(retry.at)
    if SWEEP not in steps.retries and await _busy_branches(ctx):
        cycle.wake_at(repo.swept_at + ctx.services.settings.sweep_seconds)
    if cycle.commands_found:
        cycle.wake_at(now)
    if cycle.moved and repo.failures.bit_count() <= 1:  # at ever longer intervals
        request_cycle(ctx.db, NO_REPOSITORY, now)
    repo.due_at = cycle.due_at
