"""Applies events to entries and runs, and carries out the effects. Nothing else sets a phase."""

from __future__ import annotations

from collections.abc import Sequence

import structlog
from sqlalchemy import select

from bot.gate.reasons import Reason, StackBroken
from bot.lifecycle.entries import (
    Cancelled,
    Ending,
    EntryEvent,
    Explain,
    GiveUpTurn,
    Isolate,
    LandingFailed,
    MergedElsewhere,
    ReachedTrunk,
    ReadFailed,
    RecheckAt,
    Rejected,
    Report,
    UpdateFailed,
    on_entry,
)
from bot.lifecycle.runs import CallFailed, Finish, PullRefused, Result, RunEvent, on_run, retry_of
from bot.messages import merging
from bot.messages.reasons import explain
from bot.messages.testing import tested_in_place
from bot.queue import check_run
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.queries import may_yet_land
from bot.store.queue_tables import ACTIVE, Entry, Run
from bot.store.tables import Task

log = structlog.get_logger()


async def apply(ctx: StepContext, entry: Entry, event: EntryEvent) -> None:
    """Move the entry on. If that stops it, its stack stops too."""
    if isinstance(event, ReadFailed | UpdateFailed | LandingFailed):
        log.warning(
            "call failed", pr=entry.number, kind=type(event).__name__, why=event.failure.cause
        )
    was_active = entry.is_active
    await _move(ctx, entry, event)
    if was_active and entry.state in ("failed", "cancelled"):
        await _stop_stack(ctx, entry)


async def fail(ctx: StepContext, entry: Entry, reasons: Sequence[Reason]) -> None:
    await apply(ctx, entry, Rejected(tuple(reasons)))


def apply_to_run(ctx: StepContext, run: Run, event: RunEvent) -> None:
    if isinstance(event, CallFailed | PullRefused):
        log.warning("call failed", commit=run.commit, why=event.failure.cause)
    before, run.phase = run.state, on_run(run.phase, event, ctx.now())
    if run.state != before:
        run.ended_at, run.recheck_at = None if run.state == "running" else ctx.now(), None
    if retry := retry_of(run.phase):
        ctx.wake_at(retry.at)


def finish(ctx: StepContext, run: Run, result: Result) -> None:
    apply_to_run(ctx, run, Finish(result))


def recheck(ctx: StepContext, entry: Entry, at: float | None) -> None:
    """Have the entry's PR read again at that time."""
    entry.recheck_at = at
    ctx.wake_at(at)


def in_words(ctx: StepContext, entry: Entry, reasons: Sequence[Reason]) -> str:
    command = merging.merge_line(ctx.handle, entry.options)
    return "\n\n".join(explain(reason, command) for reason in reasons)


def heading(entry: Entry) -> merging.Heading:
    head = (entry.in_place and entry.in_place.head) or entry.head  # as it was commanded
    return merging.Heading(head, entry.branch, entry.commander.login, entry.stacked_on)


async def wake_tasks(ctx: StepContext, number: int) -> None:
    """Make a PR's tasks due, as some wait for it to land or close."""
    query = select(Task).where(Task.repo_id == ctx.repo.id, Task.number == number)
    for task in await ctx.db.scalars(query.where(Task.lane == "merge")):
        task.due_at = min(task.due_at, ctx.now())


async def _move(ctx: StepContext, entry: Entry, event: EntryEvent) -> None:
    entry.phase, effects = on_entry(entry.phase, event, ctx.now())
    if entry.state == "queued":
        entry.ready_at = entry.ready_at or ctx.now()
    for effect in effects:
        match effect:
            case Explain(reasons):
                entry.reason = in_words(ctx, entry, reasons)
            case RecheckAt(at):
                recheck(ctx, entry, at)
            case GiveUpTurn():
                entry.has_turn = False
            case Isolate():
                entry.alone = True
            case Report(ending):
                await _report(ctx, entry, ending)


async def _report(ctx: StepContext, entry: Entry, ending: Ending) -> None:
    """Store how the entry ended, together with what people are told."""
    actor, shown, key = entry.commander.login, None, f"entry {entry.id}"
    match ending:
        case Rejected(reasons):
            failure = merging.failed(reasons, merging.merge_line(ctx.handle, entry.options))
            await say(ctx, entry.number, f"{key} failed", failure)
            entry.reason, shown = in_words(ctx, entry, reasons), merging.stopped()
        case Cancelled(actor):
            entry.reason = merging.cancelled(actor)
        case MergedElsewhere():
            entry.reason = merging.merged_elsewhere()
        case ReachedTrunk(onto, commit, move):
            entry.landed_onto, entry.landed_as, entry.landed_move = onto, commit, move
            entry.reason = _landed(ctx, entry, commit)
    entry.ended_at, has_landed = ctx.now(), entry.state == "landed"
    ctx.audit(actor, entry.state, entry.number, entry.head, entry.reason)
    await say(ctx, entry.number, key, heading(entry).over(shown or entry.reason), urgent=has_landed)
    check_run.refresh(ctx, entry)
    await wake_tasks(ctx, entry.number)
    if has_landed:
        ctx.add_task("after landing", entry.number, entry=entry.id)
    elif await may_yet_land(ctx.db, entry):
        ctx.add_task("landing in doubt", entry.number, entry=entry.id)


def _landed(ctx: StepContext, entry: Entry, commit: str) -> str:
    excused = entry.merge_plan.own.excused if entry.merge_plan else ()
    told = merging.landed(commit, ctx.url(f"commit/{commit}"), entry.options.force, excused)
    if entry.in_place and heading(entry).head != entry.head:
        told += f" {tested_in_place(entry.in_place)}"
    return told


async def _stop_stack(ctx: StepContext, ended: Entry) -> None:
    """Fail the entries above it, which hold its code, and those that its command queued."""
    related = Entry.below == ended.id
    if ended.request_id:
        related |= Entry.request_id == ended.request_id
    query = select(Entry).where(Entry.state.in_(ACTIVE), Entry.repo_id == ended.repo_id, related)
    others = [entry for entry in await ctx.db.scalars(query) if entry.is_active]
    for entry in others:  # all end first, so that each is told the first cause
        await _move(ctx, entry, Rejected((StackBroken(ended.number, ended.reason),)))
    for entry in others:
        await _stop_stack(ctx, entry)
