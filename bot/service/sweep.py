"""Finds what lost webhooks would have said about one repository."""

from __future__ import annotations

from contextlib import suppress

from sqlalchemy import select

from bot.gate.check_events import looks_stale
from bot.git.errors import PushRefused
from bot.lookups.cached_checks import cached_checks, load_cached_checks
from bot.lookups.pulls import note_default_branch, note_unseen_commands
from bot.step.context import StepContext
from bot.store.queries import active_entries
from bot.store.queue_tables import Queue, Run

OVERLAP = 60  # seconds; a change can show up after a later one


async def sweep(ctx: StepContext) -> None:
    db, repo, now = ctx.db, ctx.repo, ctx.now()
    entries = {entry.number: entry for entry in await active_entries(db, repo.id)}
    runs = (await db.scalars(select(Run).where(~Run.retired, Run.repo_id == repo.id))).all()
    queues = {q.branch: q for q in await db.scalars(select(Queue).where(Queue.repo_id == repo.id))}
    found = await ctx.github.read.sweep(
        repo.swept_through - OVERLAP, [entry.node_id for entry in entries.values()]
    )

    if found.default_branch:
        note_default_branch(ctx, found.default_branch)
    await load_cached_checks(ctx, [*(e.head for e in entries.values()), *(r.commit for r in runs)])
    unchanged = set()
    for summary in found.queued:
        entry, base = entries[summary.number], summary.base
        if base and base.name in queues and queues[base.name].tip != base.tip:
            queues[base.name].tip_stale = True
        same = summary.mergeable and summary.head == entry.head and base and base.name == entry.base
        if same and not looks_stale(await cached_checks(ctx, entry.head), summary.check_counts):
            unchanged.add(entry.number)
    for number in entries.keys() - unchanged:
        entries[number].recheck_at = now
    for run in runs:
        if run.state == "running" and run.ref in found.candidates:
            check_counts = found.candidates[run.ref][1]
            if looks_stale(await cached_checks(ctx, run.commit), check_counts):
                run.recheck_at = now
    await note_unseen_commands(ctx, found.comments)
    repo.swept_through, repo.swept_at = max([repo.swept_through, *found.updated.values()]), now
    repo.sweep_wanted, repo.lost_name, repo.private = False, None, found.private

    await ctx.record()
    ctx.services.caught_up.add(repo.id)
    own = {ref for ref in found.candidates if ref.startswith(ctx.app.candidate_prefix)}
    own |= {ref for ref in found.candidates if ctx.app.is_abandoned_rehearsal(ref, now)}
    if strays := own - {run.ref for run in runs}:
        with suppress(PushRefused):
            await ctx.mirror.delete_branches(strays)
