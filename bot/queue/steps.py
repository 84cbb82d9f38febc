"""Asks the planner what to do, and does it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.gate.check_policy import combined
from bot.gate.reasons import Conflicts, Reason, RedTrunk, TrunkUntestable
from bot.git.build import Conflict
from bot.planner import model
from bot.planner.history import record
from bot.planner.plan import plan
from bot.queue import candidates, in_place, outcomes, probes, updating
from bot.queue.ejection import eject
from bot.queue.landing import land
from bot.queue.likeness import likeness_of
from bot.queue.line import Line, terms_of
from bot.queue.snapshot import MINUTE, snapshot
from bot.queue.trial import trial
from bot.queue.trunk import rebuild_runs
from bot.store.queries import contested, failing_numbers
from bot.store.queue_tables import Entry
from bot.store.tables import Request
from bot.work.context import Work
from bot.work.trouble import STEP_ASIDE_AFTER

MOST_ROUNDS = 25  # then new commands and results get their turn


async def drive(line: Line, *, forced_only: bool) -> Reason | None:
    """Take steps until there are none. Gives the reason if the queue has to hold."""
    work = line.work
    for _ in range(MOST_ROUNDS):
        if not await line.config_is_current():  # a landing changed it
            break
        await rebuild_runs(line)
        waiting = await updating.eligible(line, await _stuck_on_a_command(work))
        waiting = [entry for entry in waiting if entry.options.force or not forced_only]
        untested = [e for e in waiting if e.options.force or line.config.queue.verify == "pr"]
        if bottom := next((entry for entry in untested if not line.beneath(entry)), None):
            if not await land(line, [bottom], None):
                return None
            continue
        waiting = [entry for entry in waiting if entry not in untested]
        if forced_only or not (waiting or line.running):
            return None
        if await in_place.send_doubted(line, waiting):
            continue
        await _borrow_own_checks(line, waiting)
        view = snapshot(line, waiting)
        decided = await asyncio.to_thread(plan, view, line.queue.history)
        if in_place.awaits_second_opinion(line):
            decided = replace(
                decided, steps=tuple(s for s in decided.steps if not isinstance(s, model.Start))
            )
        for step in decided.steps:
            if not await _take(line, step, view):
                if isinstance(step, model.Land):
                    return None  # it has said when to come back
                if step == model.Start(()):  # no PR takes the blame, so the next plan is the same
                    work.wake_at(work.now() + MINUTE)
                    return TrunkUntestable(line.branch)
                break
        if not decided.steps:
            if decided.wake_at is not None:
                # Rounding could make it now in seconds, and still to come in minutes.
                work.wake_at(max(decided.wake_at * MINUTE, work.now() + 0.01))
            return RedTrunk(line.branch, decided.red_trunk) if decided.red_trunk else None
    work.wake_at(work.now())
    return None


async def _stuck_on_a_command(work: Work) -> set[int]:
    """A PR cannot land while its `cancel` cannot be judged, so in time it lets the others pass."""
    if not work.repo.failures:
        return set()
    stuck = failing_numbers(work.repo.id, since=work.now() - STEP_ASIDE_AFTER)
    return await contested(work.db, work.repo.id, Request.number.in_(stuck))


async def _borrow_own_checks(line: Line, waiting: Sequence[Entry]) -> None:
    """Use the PR's own checks as its run, if it is up to date and landing it voids no other run."""
    work, entry = line.work, next(iter(waiting), None)
    if entry is None or line.beneath(entry):
        return
    terms, own = terms_of(entry), [run for run in line.runs if entry.id in run.entries]
    if not terms.own_checks_suffice or any(run.commit == entry.head for run in own):
        return
    others_hold = any(line.holds(r) and line.unlanded(r) for r in line.runs if not r.retired)
    if not terms.in_place and (others_hold or any(run.failed for run in own)):
        return
    await work.mirror.ensure(line.queue.tip, entry.head)
    if await work.mirror.is_ancestor(line.queue.tip, entry.head):
        tree = await work.mirror.tree(entry.head)
        await in_place.learn(line, entry, tree)
        run = candidates.new_run(line, [entry], terms.candidate, entry.head, tree)
        run.state, run.ended_at = "passed", run.started_at
        await work.db.commit()


async def _take(line: Line, step: model.Step, view: model.Queue) -> bool:
    """False if the step could not be taken, which voids the rest of its plan."""
    runs = {run.id: run for run in line.runs}
    match step:
        case model.Start(()):
            return await probes.probe(line)
        case model.Start(ids):
            return await _start(line, [line.entries[i] for i in ids])
        case model.Cancel(run_id):
            candidates.stop(line.work, runs[run_id], "cancelled")
            return True
        case model.Land(run_id):
            await rebuild_runs(line)
            entries = line.unlanded(runs[run_id])
            if not line.holds(runs[run_id]) or not entries:
                line.work.wake_at(line.work.now())
                return False
            if not await land(line, entries, runs[run_id]):
                return False
        case model.Eject(change, job, evidence):
            doubted = all(runs[run_id].doubted for run_id in evidence)
            if doubted and await in_place.send_unless_trunk_fails(
                line, line.entries[change], [job]
            ):
                return False
            await eject(line, step, view)
    line.queue.history = record(line.queue.history, view, step)
    await line.work.db.commit()
    return True


async def _start(line: Line, entries: Sequence[Entry]) -> bool:
    if any(entry.state != "queued" for entry in entries):
        return False
    entries = sorted(entries, key=lambda entry: len(line.beneath(entry)))
    built = await trial(line.work, line.queue.tip, entries)
    if isinstance(built, Conflict):
        culprit = next(entry for entry in entries if entry.number == built.change)
        await _note_conflict(line, entries[: entries.index(culprit)], culprit)
        return False
    policy = combined(terms_of(entry).candidate for entry in entries)
    run = await candidates.prepare(
        line, entries, policy, built.tree, await likeness_of(line, entries)
    )
    await candidates.publish(line, run)
    return run.state == "running"


async def _note_conflict(line: Line, earlier: Sequence[Entry], entry: Entry) -> None:
    async def conflict(*tops: Entry) -> Conflict | None:
        stacks = dict.fromkeys(e for top in tops for e in (*line.beneath(top), top))
        built = await trial(line.work, line.queue.tip, list(stacks))
        return built if isinstance(built, Conflict) else None

    if alone := await conflict(entry):
        pr = await line.work.github.read.pull_request(entry.number)
        await outcomes.fail(line.work, entry, [Conflicts(line.branch, alone.files, pr)])
        return
    earlier = [other for other in earlier if other not in line.beneath(entry)]
    rivals = [other for other in earlier if await conflict(other, entry)]
    for rival in rivals or earlier:
        rival.conflicts |= {entry.id}
        entry.conflicts |= {rival.id}
