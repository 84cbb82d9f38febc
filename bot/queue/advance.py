"""One pass over one queue."""

from __future__ import annotations

from bot.facts import Check
from bot.gate.policy_reasons import MergeBlocked
from bot.gate.reasons import Paused, Reason, Stalled
from bot.messages.reasons import explain
from bot.queue import candidates
from bot.queue.announce import announce
from bot.queue.entries import deadline, give_up_if_late, review_entries
from bot.queue.line import Line, load_line
from bot.queue.results import observe_runs
from bot.queue.steps import drive
from bot.queue.trunk import follow_trunk
from bot.store.queries import pauses
from bot.work.blocks import merge_block
from bot.work.context import Work
from bot.work.trouble import EXPLAIN_AFTER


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


async def advance(work: Work, branch: str, hinted: dict[str, tuple[Check, ...]]) -> Line:
    line = await current_line(work, branch)
    await review_entries(line, hinted)
    await observe_runs(line, hinted)
    hold = await standing_hold(line)
    if hold is None or isinstance(hold, MergeBlocked):
        hold = await drive(line, forced_only=hold is not None) or hold
    for run in line.running:
        if run.purpose == "queue" and not line.active:
            candidates.stop(work, run, "cancelled")
    line.queue.stalled_since = None
    await _show(line, hold)
    for entry in line.active:
        work.wake_at(entry.look_at)
        work.wake_at(deadline(line, entry))
    for run in line.running:
        work.wake_at(run.look_at)
    return line


async def note_stall(branch: str, why: str, work: Work) -> None:
    """A pass that keeps failing never gets as far as the comments, and perhaps the deadlines."""
    line = await load_line(work, branch, work.repo.config_commit)  # fetching may be what fails
    since = line.queue.stalled_since = line.queue.stalled_since or work.now()
    if work.now() - since >= EXPLAIN_AFTER:
        for entry in line.active:
            await give_up_if_late(line, entry)
        await _show(line, Stalled(why))


async def _show(line: Line, hold: Reason | None) -> None:
    line.queue.hold = explain(hold, "") if hold else None
    await announce(line, hold)
    await line.work.db.commit()
