"""The ways in which an entry waits or ends, each stored together with what people are told."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot.gate.reasons import Reason, StackBroken
from bot.messages import merging
from bot.messages.reasons import explain
from bot.messages.testing import tested_in_place
from bot.queue import check_run
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.queries import may_yet_land
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import Task


async def show(ctx: StepContext, entry: Entry, body: str, *, urgent: bool) -> None:
    await say(ctx, entry.number, f"entry {entry.id}", body, urgent=urgent)


def heading(entry: Entry) -> merging.Heading:
    head = _commanded_head(entry)
    return merging.Heading(head, entry.branch, entry.commander.login, entry.stacked_on)


def _commanded_head(entry: Entry) -> str:
    return (entry.in_place and entry.in_place.head) or entry.head


def in_words(ctx: StepContext, entry: Entry, reasons: Sequence[Reason]) -> str:
    command = merging.merge_line(ctx.handle, entry.options)
    return "\n\n".join(explain(reason, command) for reason in reasons)


def wait_for(ctx: StepContext, entry: Entry, reasons: Sequence[Reason]) -> None:
    entry.reason = in_words(ctx, entry, reasons)
    entry.reason_kind = " ".join(type(reason).__name__ for reason in reasons)


async def fail(ctx: StepContext, entry: Entry, reasons: Sequence[Reason]) -> None:
    failure = merging.failed(reasons, merging.merge_line(ctx.handle, entry.options))
    await say(ctx, entry.number, f"entry {entry.id} failed", failure)
    await _end(ctx, entry, "failed", in_words(ctx, entry, reasons), merging.stopped())


async def cancel(ctx: StepContext, entry: Entry, by: str) -> None:
    await _end(ctx, entry, "cancelled", merging.cancelled(by), by=by)


async def merged_elsewhere(ctx: StepContext, entry: Entry) -> None:
    await _end(ctx, entry, "cancelled", merging.merged_elsewhere())


async def land(ctx: StepContext, entry: Entry, onto: str, commit: str, move: int) -> None:
    entry.landed_onto, entry.landed_as, entry.landed_move = onto, commit, move
    excused = entry.merge_plan.own.excused if entry.merge_plan else ()
    url = ctx.url(f"commit/{commit}")
    told = merging.landed(commit, url, entry.options.force, excused)
    if entry.in_place and _commanded_head(entry) != entry.head:
        told += f" {tested_in_place(entry.in_place)}"
    await _end(ctx, entry, "landed", told)
    ctx.add_task("after landing", entry.number, entry=entry.id)


async def tell(ctx: StepContext, run: Run, body: str) -> None:
    """Report on a run that was started for one PR's sake, and lands nothing."""
    assert run.tell
    await say(ctx, run.tell, f"run {run.ref}", body)


async def tell_failure(ctx: StepContext, run: Run, reason: Reason) -> None:
    await tell(
        ctx,
        run,
        merging.failed([reason], f"@{ctx.handle} try", "Try" if run.tried else "Test run"),
    )


async def _end(
    ctx: StepContext, entry: Entry, state: str, reason: str, shown: str = "", by: str = ""
) -> None:
    entry.state, entry.reason, entry.ended_at = state, reason, ctx.now()
    ctx.audit(by or entry.commander.login, state, entry.number, entry.head, reason)
    await show(ctx, entry, heading(entry).over(shown or reason), urgent=state == "landed")
    check_run.refresh(ctx, entry)
    await wake_tasks(ctx, entry.number)
    if state != "landed":
        if await may_yet_land(ctx.db, entry):
            ctx.add_task("landing in doubt", entry.number, entry=entry.id)
        await _stop_stack(ctx, entry)


async def wake_tasks(ctx: StepContext, number: int) -> None:
    """Some wait for their PR to land or close."""
    query = select(Task).where(Task.repo_id == ctx.repo.id, Task.number == number)
    for task in await ctx.db.scalars(query.where(Task.lane == "merge")):
        task.due_at = min(task.due_at, ctx.now())


async def _stop_stack(ctx: StepContext, ended: Entry) -> None:
    """What is above it holds its code, and what the same command queued beneath goes with it."""
    related = Entry.below == ended.id
    if ended.request_id:
        related |= Entry.request_id == ended.request_id
    query = select(Entry).where(Entry.state.in_(ACTIVE), Entry.repo_id == ended.repo_id, related)
    others = [entry for entry in await ctx.db.scalars(query) if entry.state in ACTIVE]
    for entry in others:  # all end first, so that each is told the first cause
        entry.state = "failed"
    for entry in others:
        await fail(ctx, entry, [StackBroken(ended.number, ended.reason)])
