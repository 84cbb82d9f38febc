"""Applies stored webhooks to stored state. They are hints, so nothing here calls GitHub."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from sqlalchemy import Row, select, update

from bot.facts import CANDIDATE_PREFIX, Check
from bot.gate.hints import with_hints
from bot.github import events
from bot.github.events import Event
from bot.queue.outcomes import wake_errands
from bot.service.steps import attempt, describe, within
from bot.store.queue_tables import ACTIVE, Entry, Queue, Run
from bot.store.tables import CommitChecks, Delivery
from bot.work.blocks import issues_changed
from bot.work.context import Visit, Work
from bot.work.pulls import note_commands, sight
from bot.work.trouble import PASSING

BATCH = 2000
SWEEP = "sweep"  # the survey's own event
# The other actions change nothing that the gate looks at.
UNSETTLING = {"synchronize", "edited", "closed", "converted_to_draft", "labeled", "unlabeled"}

Stored = Row[int, str, bytes, float, str]


async def waiting(state: str, work: Work) -> Sequence[Stored]:
    query = select(
        Delivery.id, Delivery.event, Delivery.payload, Delivery.received_at, Delivery.guid
    ).where(Delivery.state == state, Delivery.repo_id == work.repo.id)
    return (await work.db.execute(query.order_by(Delivery.id).limit(BATCH))).all()


async def absorb(work: Work, deliveries: Sequence[Stored]) -> None:
    hints: dict[str, list[Check]] = defaultdict(list)
    heads: dict[int, str] = {}
    for _, name, payload, received_at, _ in deliveries:
        event = events.decode(payload)
        if reported := events.check_of(event):
            hints[reported[0]].append(reported[1])
            for pull in (event.check_run and event.check_run.pull_requests) or ():
                heads[pull.number] = pull.head.sha
        elif name == "issues":
            await issues_changed(work)
        elif name == SWEEP:
            work.repo.sweep_wanted = True
        elif name == "push" and event.ref.startswith("refs/heads/"):
            await _branch_moved(work, event.ref.removeprefix("refs/heads/"), event.after)
        else:
            await _pull_changed(work, event, received_at)
    if hints:
        watched = select(CommitChecks).where(
            CommitChecks.repo_id == work.repo.id, CommitChecks.commit.in_(hints)
        )
        for row in await work.db.scalars(watched):
            row.checks, row.hinted = with_hints(row.checks, hints[row.commit]), True
    if heads:  # a check on another commit gives away a push whose webhook was lost
        queued = select(Entry).where(
            Entry.state.in_(ACTIVE), Entry.repo_id == work.repo.id, Entry.number.in_(heads)
        )
        for entry in await work.db.scalars(queued):
            if entry.head != heads[entry.number]:
                entry.look_at = work.now()
    work.repo.due_at = work.now()  # so that a crash from here on is followed by a visit
    await mark(work, deliveries, "absorbed")


async def sift(
    visit: Visit, batch: Sequence[Stored], take: Callable[[Work, Sequence[Stored]], Awaitable[None]]
) -> None:
    """One delivery that always raises must not hold up the rest."""
    error = await attempt(visit, lambda work: take(work, batch)) if batch else None
    if error is None:
        return
    if isinstance(error, PASSING):
        raise error  # the batch stays, and is taken again
    if len(batch) == 1:
        return await within(visit, partial(_set_aside, batch[0], describe(error)))
    half = len(batch) // 2
    await sift(visit, batch[:half], take)
    await sift(visit, batch[half:], take)


async def _set_aside(delivery: Stored, why: str, work: Work) -> None:
    work.audit(
        work.handle, "webhook set aside", None, None, f"{delivery.event} {delivery.guid}: {why}"
    )
    await mark(work, [delivery], "set aside", why)


async def mark(
    work: Work, deliveries: Sequence[Stored], state: str, error: str | None = None
) -> None:
    chosen = update(Delivery).where(Delivery.id.in_([delivery.id for delivery in deliveries]))
    await work.db.execute(
        chosen.values(state=state, error=error), execution_options={"synchronize_session": False}
    )


async def _branch_moved(work: Work, branch: str, tip: str) -> None:
    if branch.startswith(CANDIDATE_PREFIX):
        return
    if branch == work.repo.default_branch and tip != work.repo.default_tip:
        work.repo.default_tip = None
    if (queue := await work.db.get(Queue, (work.repo.id, branch))) and tip != queue.tip:
        queue.tip_stale = True


async def _pull_changed(work: Work, event: Event, received_at: float) -> None:
    if remark := events.remark_of(event):
        await note_commands(work, [remark])
    pull, review = event.pull_request, event.review
    if pull is None:
        return
    if pull.head.ref.startswith(CANDIDATE_PREFIX):
        closer = event.sender.user if event.sender and event.action == "closed" else None
        if closer and closer.is_bot and not work.app.is_user(closer):
            run = update(Run).where(
                ~Run.retired, Run.repo_id == work.repo.id, Run.pull_number == pull.number
            )
            await work.db.execute(run.values(closed=True))
        return
    if event.action in ("opened", "synchronize"):
        pusher = event.sender.user if event.sender and event.action == "synchronize" else None
        await sight(work, pull.number, "head", pull.head.sha, received_at, pusher)
    if review and review.commit_id and event.action == "submitted":
        await sight(
            work, pull.number, "review", str(review.id), received_at, value=review.commit_id
        )
    if event.action == "closed":
        await wake_errands(work, pull.number)
    if review or event.action in UNSETTLING:
        queued = update(Entry).where(
            Entry.repo_id == work.repo.id, Entry.number == pull.number, Entry.state.in_(ACTIVE)
        )
        await work.db.execute(queued.values(look_at=work.now()))
