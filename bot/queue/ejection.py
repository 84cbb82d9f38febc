"""Ejects a PR, and tells its author what proves the failure and what it may clash with."""

from __future__ import annotations

from sqlalchemy import select

from bot.gate.reasons import CandidateFailed
from bot.planner import model
from bot.planner.partners import partners
from bot.queue.state import QueueState
from bot.queue.transitions import fail
from bot.store.queue_tables import Entry, Run

MAX_LANDINGS = 1000  # that are looked through for a cause


async def eject(queue: QueueState, step: model.Eject, view: model.Queue) -> None:
    entry = queue.entries[step.change]
    landed = await _landings_lacked(queue, entry)
    moves = {other.id: other.landed_move or 0 for other in landed}
    found = partners(view, queue.row.history, step, moves)
    entries = queue.entries | {other.id: other for other in landed}
    numbers = tuple(dict.fromkeys(entries[other].number for other in found.changes))
    runs = [run for run in queue.runs if run.id in step.evidence]
    proof = tuple((run.commit, _link(queue, run, step.job)) for run in runs)
    await fail(queue.ctx, entry, [CandidateFailed(step.job, proof, numbers, found.proven)])


async def _landings_lacked(queue: QueueState, entry: Entry) -> list[Entry]:
    """The landings that its branch lacks, which its own checks may therefore have missed."""
    ctx, row = queue.ctx, queue.row
    await ctx.mirror.ensure(entry.commit, row.tip)
    lacked = {commit.sha for commit in await ctx.mirror.commits(entry.commit, row.tip)}
    landed = select(Entry).where(
        Entry.state == "landed", Entry.repo_id == row.repo_id, Entry.branch == queue.branch
    )
    latest = await ctx.db.scalars(landed.order_by(Entry.ended_at.desc()).limit(MAX_LANDINGS))
    return [other for other in latest if other.landed_as in lacked]


def _link(queue: QueueState, run: Run, job: str) -> str:
    urls = (check.url for check in run.failed if check.label == job and check.url)
    return next(urls, queue.ctx.url(f"commit/{run.commit}"))
