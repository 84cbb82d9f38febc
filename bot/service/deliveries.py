"""Applies stored webhooks to stored state. Nothing here calls GitHub."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from sqlalchemy import Row, select, update

from bot.facts import CANDIDATE_PREFIX, Check
from bot.gate.check_events import with_events
from bot.github import events
from bot.github.events import Event
from bot.lookups.blocks import issues_changed
from bot.lookups.pulls import note_commands, observe
from bot.queue.transitions import wake_tasks
from bot.service.steps import attempt, within
from bot.step.context import Cycle, StepContext
from bot.step.errors import TRANSIENT_ERRORS, failure_of
from bot.store.queries import pending_requests
from bot.store.queue_tables import ACTIVE, Entry, Queue, Run
from bot.store.tables import CommitChecks, Delivery

BATCH = 2000
SWEEP = "sweep"  # the scan's own event
RELISTED = "relisted"  # the repository is back, or has a new name: what failed may now work
# The other actions change nothing that the gate looks at.
RECHECK_ACTIONS = {"synchronize", "edited", "closed", "converted_to_draft", "labeled", "unlabeled"}

Stored = Row[int, str, bytes, float, str]


async def waiting(state: str, ctx: StepContext) -> Sequence[Stored]:
    query = select(
        Delivery.id, Delivery.event, Delivery.payload, Delivery.received_at, Delivery.guid
    ).where(Delivery.state == state, Delivery.repo_id == ctx.repo.id)
    return (await ctx.db.execute(query.order_by(Delivery.id).limit(BATCH))).all()


async def absorb(ctx: StepContext, deliveries: Sequence[Stored]) -> None:
    reported_checks: dict[str, list[Check]] = defaultdict(list)
    heads: dict[int, str] = {}
    for _, name, payload, received_at, _ in deliveries:
        event = events.decode(payload)
        if reported := events.check_of(event):
            reported_checks[reported[0]].append(reported[1])
            for pull in (event.check_run and event.check_run.pull_requests) or ():
                heads[pull.number] = pull.head.sha
        elif name == "issues":
            await issues_changed(ctx)
        elif name == SWEEP:
            ctx.repo.sweep_wanted = True
        elif name == RELISTED:
            ctx.repo.sweep_wanted, ctx.repo.retries = True, None
            for request in await pending_requests(ctx.db, ctx.repo.id):
                request.retry = None
        elif name == "push" and event.ref.startswith("refs/heads/"):
            await _branch_moved(ctx, event.ref.removeprefix("refs/heads/"), event.after)
        else:
            await _pull_changed(ctx, event, received_at)
    if reported_checks:
        watched = select(CommitChecks).where(
            CommitChecks.repo_id == ctx.repo.id, CommitChecks.commit.in_(reported_checks)
        )
        for row in await ctx.db.scalars(watched):
            row.checks, row.changed = with_events(row.checks, reported_checks[row.commit]), True
    if heads:  # a check on another commit gives away a push whose webhook was lost
        queued = select(Entry).where(
            Entry.state.in_(ACTIVE), Entry.repo_id == ctx.repo.id, Entry.number.in_(heads)
        )
        for entry in await ctx.db.scalars(queued):
            if entry.head != heads[entry.number]:
                entry.recheck_at = ctx.now()
    ctx.repo.due_at = ctx.now()  # so that a crash from here on is followed by a cycle
    await mark(ctx, deliveries, "absorbed")


async def process_batch(
    cycle: Cycle,
    batch: Sequence[Stored],
    take: Callable[[StepContext, Sequence[Stored]], Awaitable[None]],
) -> None:
    """Hand a batch to `take`. If it raises, bisect to the bad delivery and set that aside."""
    error = await attempt(cycle, lambda ctx: take(ctx, batch)) if batch else None
    if error is None:
        return
    if isinstance(error, TRANSIENT_ERRORS):
        raise error  # the batch stays, and is taken again
    if len(batch) == 1:
        return await within(cycle, partial(_set_aside, batch[0], failure_of(error).cause))
    half = len(batch) // 2
    await process_batch(cycle, batch[:half], take)
    await process_batch(cycle, batch[half:], take)


async def _set_aside(delivery: Stored, why: str, ctx: StepContext) -> None:
    ctx.audit(
        ctx.handle, "webhook set aside", None, None, f"{delivery.event} {delivery.guid}: {why}"
    )
    await mark(ctx, [delivery], "set aside", why)


async def mark(
    ctx: StepContext, deliveries: Sequence[Stored], state: str, error: str | None = None
) -> None:
    chosen = update(Delivery).where(Delivery.id.in_([delivery.id for delivery in deliveries]))
    await ctx.db.execute(
        chosen.values(state=state, error=error), execution_options={"synchronize_session": False}
    )


async def _branch_moved(ctx: StepContext, branch: str, tip: str) -> None:
    if branch.startswith(CANDIDATE_PREFIX):
        return
    if branch == ctx.repo.default_branch and tip != ctx.repo.default_tip:
        ctx.repo.default_tip = None
    if (queue := await ctx.db.get(Queue, (ctx.repo.id, branch))) and tip != queue.tip:
        queue.tip_stale = True


async def _pull_changed(ctx: StepContext, event: Event, received_at: float) -> None:
    if comment := events.comment_of(event):
        await note_commands(ctx, [comment])
    pull, review = event.pull_request, event.review
    if pull is None:
        return
    if pull.head.ref.startswith(CANDIDATE_PREFIX):
        closer = event.sender.user if event.sender and event.action == "closed" else None
        if closer and closer.is_bot and not ctx.app.is_user(closer):
            run = update(Run).where(
                ~Run.retired, Run.repo_id == ctx.repo.id, Run.pull_number == pull.number
            )
            await ctx.db.execute(run.values(closed=True))
        return
    if event.action in ("opened", "synchronize"):
        pusher = event.sender.user if event.sender and event.action == "synchronize" else None
        await observe(ctx, pull.number, "head", pull.head.sha, received_at, pusher)
    if review and review.commit_id and event.action == "submitted":
        await observe(
            ctx, pull.number, "review", str(review.id), received_at, value=review.commit_id
        )
    if event.action == "closed":
        await wake_tasks(ctx, pull.number)
    if review or event.action in RECHECK_ACTIONS:
        queued = update(Entry).where(
            Entry.repo_id == ctx.repo.id, Entry.number == pull.number, Entry.state.in_(ACTIVE)
        )
        await ctx.db.execute(queued.values(recheck_at=ctx.now()))
