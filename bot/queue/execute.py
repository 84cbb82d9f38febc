"""Asks the planner what to do, and does it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.gate.reasons import Conflicts, Reason, RedTrunk, Stalled, TrunkUntestable
from bot.git.build import Conflict
from bot.lifecycle.retry import STEP_ASIDE_AFTER
from bot.planner import model
from bot.planner.history import record
from bot.planner.plan import plan
from bot.queue import candidates, in_place, probes, silence, updating
from bot.queue.dry_merge import dry_merge
from bot.queue.ejection import eject
from bot.queue.landing import InDoubt, Landed, Outcome, Replan, RetryLater, land
from bot.queue.limits import slots
from bot.queue.own_runs import use_own_runs
from bot.queue.snapshot import MINUTE, snapshot
from bot.queue.state import QueueState
from bot.queue.transitions import fail, finish
from bot.queue.trunk import rebuild_runs
from bot.step.context import StepContext
from bot.store.queries import contested, failing_numbers
from bot.store.queue_tables import Entry
from bot.store.tables import Request

MAX_ROUNDS = 25  # then new commands and results get their turn


async def execute_plan(queue: QueueState, *, forced_only: bool) -> Reason | None:
    """Take steps until there are none. Gives the reason if the queue has to hold."""
    ctx = queue.ctx
    for _ in range(MAX_ROUNDS):
        if not await queue.config_is_current():  # a landing changed it
            break
        await rebuild_runs(queue)
        waiting = await updating.eligible(queue, await _stuck_on_a_command(ctx))
        waiting = [entry for entry in waiting if entry.options.force or not forced_only]
        untested = [e for e in waiting if e.options.force or queue.config.queue.verify == "pr"]
        if bottom := next((entry for entry in untested if not queue.beneath(entry)), None):
            if isinstance(outcome := await land(queue, [bottom], None), Landed):
                continue
            return _after(queue, outcome)
        waiting = [entry for entry in waiting if entry not in untested]
        if forced_only or not (waiting or queue.running):
            return None
        if await in_place.send_doubted(queue, waiting):
            continue
        await use_own_runs(queue, waiting)
        view = snapshot(queue, waiting, await slots(queue, waiting))
        decided = await asyncio.to_thread(plan, view, queue.row.history)
        if in_place.awaits_second_opinion(queue):
            decided = replace(
                decided, steps=tuple(s for s in decided.steps if not isinstance(s, model.Start))
            )
        for step in decided.steps:
            if isinstance(step, model.Land):
                if not isinstance(outcome := await _land(queue, step), Landed):
                    return _after(queue, outcome)
            elif not await _take(queue, step, view):
                if step == model.Start(()):  # no PR takes the blame, so the next plan is the same
                    ctx.wake_at(ctx.now() + MINUTE)
                    return TrunkUntestable(queue.branch)
                break
            if isinstance(step, model.Land | model.Eject):
                queue.row.history = record(queue.row.history, view, step)
                await ctx.db.commit()
        if not decided.steps:
            if decided.wake_at is not None:
                # Rounding could make it now in seconds, and still to come in minutes.
                ctx.wake_at(max(decided.wake_at * MINUTE, ctx.now() + 0.01))
            if decided.red_trunk:
                return RedTrunk(queue.branch, decided.red_trunk)
            return await silence.watch(queue, waiting)
    ctx.wake_at(ctx.now())
    return None


def _after(queue: QueueState, outcome: Outcome) -> Reason | None:
    """Arrange the next pass after a landing that did not happen. Gives the reason if that lasts."""
    match outcome:
        case Replan():
            queue.ctx.wake_at(queue.ctx.now())
        case RetryLater(retry) | InDoubt(retry):
            queue.ctx.wake_at(retry.at)
            if retry.is_worth_telling or queue.row.hold:  # the PR before it may have met the same
                is_in_doubt = isinstance(outcome, InDoubt)
                return Stalled(retry.failure.cause, "in doubt" if is_in_doubt else "delayed")
    return None


async def _land(queue: QueueState, step: model.Land) -> Outcome:
    await rebuild_runs(queue)
    run = next(run for run in queue.runs if run.id == step.run)
    entries = queue.unlanded(run)
    return await land(queue, entries, run) if entries and queue.is_valid(run) else Replan()


async def _stuck_on_a_command(ctx: StepContext) -> set[int]:
    """The PRs whose `cancel` has long been impossible to judge. They let the others pass."""
    if not ctx.repo.failures:
        return set()
    stuck = failing_numbers(ctx.repo.id, since=ctx.now() - STEP_ASIDE_AFTER)
    return await contested(ctx.db, ctx.repo.id, Request.number.in_(stuck))


async def _take(queue: QueueState, step: model.Step, view: model.Queue) -> bool:
    """Take a step other than a landing. False if it cannot be, which voids the rest of the plan."""
    runs = {run.id: run for run in queue.runs}
    match step:
        case model.Start(()):
            return await probes.probe(queue)
        case model.Start(ids):
            return await _start(queue, [queue.entries[i] for i in ids])
        case model.Cancel(run_id):
            finish(queue.ctx, runs[run_id], "cancelled")
            runs[run_id].set_aside |= runs[run_id].ref is None  # or it would be adopted again
            return True
        case model.Eject(change, job, evidence):
            doubted = all(runs[run_id].doubted for run_id in evidence)
            if doubted and await in_place.send_unless_trunk_fails(
                queue, queue.entries[change], [job]
            ):
                return False
            await eject(queue, step, view)
    return True


async def _start(queue: QueueState, entries: Sequence[Entry]) -> bool:
    if not all(entry.is_testable for entry in entries):
        return False
    entries = sorted(entries, key=lambda entry: len(queue.beneath(entry)))
    built = await dry_merge(queue.ctx, queue.row.tip, entries)
    if isinstance(built, Conflict):
        culprit = next(entry for entry in entries if entry.number == built.change)
        await _note_conflict(queue, entries[: entries.index(culprit)], culprit)
        return False
    run = await candidates.start(queue, entries, built.tree)
    return run.state == "running"


async def _note_conflict(queue: QueueState, earlier: Sequence[Entry], entry: Entry) -> None:
    async def conflict(*tops: Entry) -> Conflict | None:
        stacks = dict.fromkeys(e for top in tops for e in (*queue.beneath(top), top))
        built = await dry_merge(queue.ctx, queue.row.tip, list(stacks))
        return built if isinstance(built, Conflict) else None

    if alone := await conflict(entry):
        pr = await queue.ctx.github.read.pull_request(entry.number)
        await fail(queue.ctx, entry, [Conflicts(queue.branch, alone.files, pr)])
        return
    earlier = [other for other in earlier if other not in queue.beneath(entry)]
    rivals = [other for other in earlier if await conflict(other, entry)]
    for rival in rivals or earlier:
        rival.conflicts |= {entry.id}
        entry.conflicts |= {rival.id}
