"""One pass over one queue."""

from __future__ import annotations

from bot.facts import Check
from bot.gate.policy_reasons import MergeBlocked
from bot.gate.reasons import Paused, Reason, Stalled
from bot.git.errors import GitError
from bot.messages.reasons import explain
from bot.queue import candidates
from bot.queue.announce import announce
from bot.queue.entries import deadline, give_up_if_late, review_entries
from bot.queue.line import Line, load_line
from bot.queue.results import observe_runs
from bot.queue.steps import drive
from bot.queue.trunk import follow_trunk
from bot.store.queries import pauses
from bot.store.queue_tables import Queue
from bot.work.blocks import merge_block
from bot.work.context import Work


async def current_line(work: Work, branch: str) -> Line:
    line = await load_line(work, branch)
    if line.queue.tip_stale:
        await follow_trunk(line)
    return line


async def standing_hold(line: Line) -> Reason | None:
    work = line.work
    for pause in await pauses(work.db, work.repo.id, line.branch, work.now()):
        work.wake_at(pause.until)
        return Paused(pause.reason, pause.until)
    return line.loaded.fault or (await merge_block(work, line.config) if line.active else None)


async def advance(work: Work, branch: str, hinted: dict[str, tuple[Check, ...]]) -> None:
    line = await current_line(work, branch)
    await review_entries(line, hinted)
    trouble = await observe_runs(line, hinted)
    hold = await standing_hold(line)
    if hold is None or isinstance(hold, MergeBlocked):
        hold = await drive(line, forced_only=hold is not None) or hold
    for run in line.running:
        if run.purpose == "queue" and not line.active:
            candidates.stop(work, run, "cancelled")
    if trouble:
        await work.db.commit()
        raise trouble
    await _show(line, hold)
    for entry in line.active:
        work.wake_at(entry.look_at)
        work.wake_at(deadline(line, entry))
    for run in line.running:
        work.wake_at(run.look_at)
    await candidates.retire_spent_runs(line)


async def explain_stall(work: Work, branch: str, why: str) -> None:
    """A pass that keeps failing never gets as far as the comments, and perhaps the deadlines."""
    try:
        line = await load_line(work, branch)
    except GitError:  # the settings that were last fetched will do
        default = await work.db.get(Queue, (work.repo.id, work.repo.default_branch or ""))
        line = await load_line(work, branch, default.tip if default else None)
    for entry in line.active:
        await give_up_if_late(line, entry)
    await _show(line, Stalled(why))


async def _show(line: Line, hold: Reason | None) -> None:
    line.queue.hold = explain(hold, "") if hold else None
    await announce(line, hold)
    await line.work.db.commit()
