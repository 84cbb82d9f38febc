"""Finds what lost webhooks would have said about one repository."""

from __future__ import annotations

from contextlib import suppress

from sqlalchemy import select

from bot.gate.hints import looks_stale
from bot.git.errors import PushRefused
from bot.store.queries import active_entries
from bot.store.queue_tables import Queue, Run
from bot.work.context import Work
from bot.work.pulls import note_default_branch, note_unseen_commands
from bot.work.watch import stored_checks

OVERLAP = 60  # seconds; a change can show up after a later one


async def sweep(work: Work) -> None:
    db, repo, now = work.db, work.repo, work.now()
    entries = {entry.number: entry for entry in await active_entries(db, repo.id)}
    runs = (await db.scalars(select(Run).where(~Run.retired, Run.repo_id == repo.id))).all()
    queues = {q.branch: q for q in await db.scalars(select(Queue).where(Queue.repo_id == repo.id))}
    found = await work.github.read.sweep(
        repo.swept_through - OVERLAP, [entry.node_id for entry in entries.values()]
    )

    if found.default_branch:
        note_default_branch(work, found.default_branch)
    unchanged = set()
    for glimpse in found.queued:
        entry, base = entries[glimpse.number], glimpse.base
        if base and base.name in queues and queues[base.name].tip != base.tip:
            queues[base.name].tip_stale = True
        same = glimpse.mergeable and glimpse.head == entry.head and base and base.name == entry.base
        if same and not looks_stale(await stored_checks(work, entry.head), glimpse.pulse):
            unchanged.add(entry.number)
    for number in entries.keys() - unchanged:
        entries[number].look_at = now
    for run in runs:
        if run.state == "running" and run.ref in found.candidates:
            pulse = found.candidates[run.ref][1]
            if looks_stale(await stored_checks(work, run.commit), pulse):
                run.look_at = now
    await note_unseen_commands(work, found.remarks)
    repo.swept_through, repo.swept_at = max([repo.swept_through, *found.updated.values()]), now
    repo.sweep_wanted, repo.lost_name, repo.private = False, None, found.private

    await work.record()
    work.services.caught_up.add(repo.id)
    own = {ref for ref in found.candidates if ref.startswith(work.app.candidate_prefix)}
    own |= {ref for ref in found.candidates if work.app.is_abandoned_rehearsal(ref, now)}
    if strays := own - {run.ref for run in runs}:
        with suppress(PushRefused):
            await work.mirror.delete_branches(strays)
