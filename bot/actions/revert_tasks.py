"""The tasks of a revert: wait for its PR, then tell each author and clear the way to reland."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot.actions.call import Call, who_gave
from bot.actions.landings import author_of, credited, landing_of
from bot.actions.proposals import Purpose, committer_for, opened, propose
from bot.commands.model import Revert
from bot.facts import PullRequest, User
from bot.gate import rebase_revert as why
from bot.gate.reasons import Reason
from bot.git.model import Conflict
from bot.git.pick import replay
from bot.github.errors import Refused
from bot.lifecycle.entries import Cancelled
from bot.messages import copies, rebase_revert
from bot.queue.reconcile import current_queue
from bot.queue.transitions import apply, wake_tasks
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.action_tables import Proposal, Reversal
from bot.store.queries import latest_entry
from bot.store.tables import Request, Task

AWAIT, AFTER = "await revert", "after revert"
RECHECK_INTERVAL = 900  # seconds; only in case the webhook of a merge or a closing is lost


async def reversals(ctx: StepContext, request_id: int) -> Sequence[Reversal]:
    query = select(Reversal).where(Reversal.request_id == request_id).order_by(Reversal.place)
    return (await ctx.db.scalars(query)).all()


async def forget(ctx: StepContext, request_id: int) -> None:
    for row in await reversals(ctx, request_id):
        await ctx.db.delete(row)
    await ctx.db.flush()


async def conclude(ctx: StepContext, request: Request, rows: Sequence[Reversal]) -> None:
    """Record that the trunk holds the revert, and stop any rival that is under way."""
    options = request.command
    assert isinstance(options, Revert)
    for row in rows:
        detail = f"{options.classification}: {options.message}"
        ctx.audit(who_gave(request), "reverted", row.number, row.reverted_as, detail)
    ctx.add_task(AFTER, rows[-1].number, request=request.id)
    ctx.wake_at(ctx.now())
    for rival in await _rivals(ctx, rows):
        if rival.pull:
            entry = await latest_entry(ctx.db, ctx.repo.id, rival.pull)
            if entry and entry.is_active:
                await apply(ctx, entry, Cancelled(who_gave(request)))
            await wake_tasks(ctx, rival.pull)


async def drop_reverts(call: Call) -> list[str]:
    """Stop the revert PRs asked for here before this `cancel`, and return what to say."""
    ctx, dropped = call.ctx, []
    waiting = select(Task).where(Task.repo_id == ctx.repo.id, Task.kind == AWAIT)
    for task in (await ctx.db.scalars(waiting.order_by(Task.id))).all():
        request = await ctx.db.get_one(Request, task.details["request"])
        if request.number != call.pr.number or request.order > call.request.order:
            continue
        entry = await latest_entry(ctx.db, ctx.repo.id, task.number)
        if entry and entry.is_active:
            await current_queue(ctx, entry.branch)  # it may have landed just before a crash
        if entry and entry.is_active:
            await apply(ctx, entry, Cancelled(call.who))
        if not (entry and entry.state == "landed"):
            task.details, task.due_at = task.details | {"cancelled": True}, ctx.now()
            dropped.append(rebase_revert.revert_cancelled(task.number))
    return dropped


def recheck(ctx: StepContext, task: Task) -> float:
    """When to check again. It resets the task's age, so that waiting is not taken for failing."""
    task.at = ctx.now()
    return ctx.now() + RECHECK_INTERVAL


async def await_revert(ctx: StepContext, task: Task) -> float | None:
    request = await ctx.db.get_one(Request, task.details["request"])
    rows, pull = await reversals(ctx, request.id), task.number
    pr = await ctx.github.read.pull_request(pull)
    if undone := {rival.number for rival in await _rivals(ctx, rows) if rival.reverted_as}:
        if pr.state == "open":
            await ctx.record()
            await ctx.github.edit_pull(pull, state="closed")
        await say(ctx, pull, f"request {request.id} overtaken", rebase_revert.revert_overtaken())
        if request.number not in undone:
            told = rebase_revert.revert_partly_overtaken(pull)
            await say(ctx, request.number, f"request {request.id} end", told)
    elif (found := await landing_of(ctx, pr)) and found.landed.branch == rows[0].landed.branch:
        for row in rows:
            row.reverted_as = found.landed.after
        await conclude(ctx, request, rows)
        return None
    elif pr.state != "open" or task.details.get("cancelled"):
        if pr.state == "open":
            await ctx.record()
            await ctx.github.edit_pull(pull, state="closed")
        await say(
            ctx, request.number, f"request {request.id} end", rebase_revert.revert_dropped(pull)
        )
    else:
        entry = await latest_entry(ctx.db, ctx.repo.id, pull)
        if entry and not entry.is_active:
            key = f"request {request.id} stalled"
            await say(ctx, request.number, key, rebase_revert.revert_stalled(pull))
        return recheck(ctx, task)
    await forget(ctx, request.id)
    return None


async def after_revert(ctx: StepContext, task: Task) -> float | None:
    request = await ctx.db.get_one(Request, task.details["request"])
    options = request.command
    assert isinstance(options, Revert)
    rows = (await reversals(ctx, request.id))[::-1]
    closing = select(Task.due_at).where(
        Task.repo_id == ctx.repo.id,
        Task.kind == "after landing",
        Task.number.in_([row.number for row in rows]),
    )
    if (due_at := await ctx.db.scalar(closing)) is not None:  # it would close what is reopened
        return max(due_at, ctx.now() + 1)
    base = rows[0].landed.branch
    for row in rows:
        assert row.reverted_as
        pr = await ctx.github.read.pull_request(row.number)
        purpose = Purpose(request, "reland", row.number, row.after)
        reland: Proposal | Reason | None = await opened(ctx, purpose)
        if reland is None and not await _reopen(ctx, pr, row):
            reland = await _reland(ctx, purpose, pr, row, base)
        way = rebase_revert.reopened(ctx.handle)
        if isinstance(reland, Proposal):
            assert reland.number
            way, base = (
                rebase_revert.reland_opened(reland.number),
                reland.branch,
            )  # a stack stays one
        elif reland:
            way = rebase_revert.no_reland(reland, ctx.handle)
        body = rebase_revert.reverted(
            await _first_author(ctx, pr),
            who_gave(request),
            options.message,
            row.reverted_as,
            ctx.url(f"commit/{row.reverted_as}"),
            None if row is rows[0] else rows[0].number,
            way,
        )
        await say(ctx, row.number, f"request {request.id} reverted {row.number}", body)
    return None


async def _rivals(ctx: StepContext, rows: Sequence[Reversal]) -> Sequence[Reversal]:
    """What other requests set out to do to the same landings."""
    query = select(Reversal).where(
        Reversal.repo_id == ctx.repo.id,
        Reversal.after.in_([row.after for row in rows]),
        Reversal.request_id != rows[0].request_id,
    )
    return (await ctx.db.scalars(query)).all()


async def _reopen(ctx: StepContext, pr: PullRequest, row: Reversal) -> bool:
    """Reopen a reverted PR, unless its commits are in the trunk, leaving nothing to merge."""
    tip = await ctx.mirror.fetch_branch(row.landed.branch)
    if pr.state == "merged" or (tip and await ctx.mirror.contains(tip, pr.head)):
        return False
    if pr.state == "closed":
        await ctx.record()
        try:
            await ctx.github.edit_pull(pr.number, state="open")
        except Refused:  # its branch is gone, or has been rewritten
            return False
    return True


async def _reland(
    ctx: StepContext, purpose: Purpose, pr: PullRequest, row: Reversal, base: str
) -> Proposal | Reason:
    mirror, landed, options = ctx.mirror, row.landed, purpose.request.command
    assert row.reverted_as
    assert isinstance(options, Revert)
    if (tip := await mirror.fetch_branch(base)) is None:
        return why.NoSuchBranch(base)
    await mirror.ensure(landed.after)
    author = await author_of(mirror, landed)
    commit = await replay(
        mirror,
        tip,
        landed.before,
        landed.after,
        await credited(ctx, copies.reland_commit(pr, row.reverted_as), landed, author),
        author,
        committer_for(ctx, purpose.request),
    )
    if isinstance(commit, Conflict):
        return why.PickConflicts(commit.files, landed, base)
    if commit == tip:
        return why.AlreadyHeld(base)
    text = copies.reland_pull(pr, row.reverted_as, row.pull, options)
    return await propose(ctx, purpose, base, commit, text)


async def _first_author(ctx: StepContext, pr: PullRequest) -> User | None:
    """The change's author: for the bot's reland, that of the original PR."""
    original = await ctx.db.scalar(
        select(Reversal.number)
        .join(
            Proposal,
            (Proposal.request_id == Reversal.request_id) & (Proposal.landed_as == Reversal.after),
        )
        .where(
            Proposal.repo_id == ctx.repo.id,
            Proposal.kind == "reland",
            Proposal.number == pr.number,
        )
    )
    if original is None:
        return pr.author
    return await _first_author(ctx, await ctx.github.read.pull_request(original))
