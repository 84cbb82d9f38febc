"""Ejects a PR, and tells its author what proves the failure and what it may clash with."""

from __future__ import annotations

from sqlalchemy import select

from bot.gate.reasons import CandidateFailed
from bot.planner import model
from bot.planner.partners import partners
from bot.queue import outcomes
from bot.queue.line import Line
from bot.store.queue_tables import Entry, Run

MOST_LANDINGS = 1000  # that are looked through for a cause


async def eject(line: Line, step: model.Eject, view: model.Queue) -> None:
    entry = line.entries[step.change]
    landed = await _landings_lacked(line, entry)
    moves = {other.id: other.landed_move or 0 for other in landed}
    found = partners(view, line.queue.history, step, moves)
    entries = line.entries | {other.id: other for other in landed}
    numbers = tuple(dict.fromkeys(entries[other].number for other in found.changes))
    runs = [run for run in line.runs if run.id in step.evidence]
    proof = tuple((run.commit, _link(line, run, step.job)) for run in runs)
    await outcomes.fail(line.work, entry, [CandidateFailed(step.job, proof, numbers, found.proven)])


async def _landings_lacked(line: Line, entry: Entry) -> list[Entry]:
    """The landings that its branch lacks, which its own checks may therefore have missed."""
    work, queue = line.work, line.queue
    await work.mirror.ensure(entry.commit, queue.tip)
    lacked = {commit.sha for commit in await work.mirror.commits(entry.commit, queue.tip)}
    landed = select(Entry).where(
        Entry.state == "landed", Entry.repo_id == queue.repo_id, Entry.branch == line.branch
    )
    latest = await work.db.scalars(landed.order_by(Entry.ended_at.desc()).limit(MOST_LANDINGS))
    return [other for other in latest if other.landed_as in lacked]


def _link(line: Line, run: Run, job: str) -> str:
    urls = (check.url for check in run.failed if check.label == job and check.url)
    return next(urls, line.work.url(f"commit/{run.commit}"))
