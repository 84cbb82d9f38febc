"""Gives an outcome to all that was under way in a repository when the App lost it."""

from __future__ import annotations

from sqlalchemy import select

from bot.actions.dispatch import give_up
from bot.gate.reasons import GitHubRefused
from bot.queue.transitions import fail, finish
from bot.step.context import StepContext
from bot.store.inbox import request_cycle
from bot.store.queries import active_entries, may_yet_land, pending_requests
from bot.store.queue_tables import Run
from bot.store.replica_tables import Removal
from bot.store.tables import NO_REPOSITORY

GONE = "the App is no longer installed here"


async def close_out(ctx: StepContext) -> None:
    """End a removed repository's merges and commands. The comments wait for the App's return."""
    db, repo = ctx.db, ctx.repo
    removal = await db.get(Removal, repo.id)
    if removal is None:
        return
    repo.trouble = GONE
    for entry in await active_entries(db, repo.id):
        if not entry.is_active:  # it ended with another of its stack
            continue
        # A begun landing stays on record, so that its fate is learnt if the App comes back.
        in_doubt = await may_yet_land(db, entry)
        what = "say whether the PR landed, which it may have" if in_doubt else "show the repository"
        await fail(ctx, entry, [GitHubRefused(what, GONE)])
    for run in await db.scalars(select(Run).where(Run.repo_id == repo.id, Run.state == "running")):
        finish(ctx, run, "cancelled")
    for request in await pending_requests(db, repo.id):
        if request.at <= removal.confirmed_at:
            await give_up(ctx, request, GONE)
        elif repo.due_at is None:  # a later command may mean that the App is back
            request_cycle(db, NO_REPOSITORY, ctx.now())
            repo.due_at = ctx.now() + ctx.services.settings.sweep_seconds
