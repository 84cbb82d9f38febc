"""Comments are recorded with the outcome that they report, and posted afterwards, once."""

from __future__ import annotations

import secrets

from sqlalchemy import select

from bot.github.budget import Priority
from bot.github.errors import NotFound, Postponed
from bot.messages import usage
from bot.messages.text import fit
from bot.step.context import StepContext
from bot.store.queries import latest_entry
from bot.store.tables import OutboxComment, Task

RECHECK = "recheck comment"
FIRST_RECHECK, LAST_RECHECK = 15, 86400  # seconds after a write whose fate is not known


async def say(ctx: StepContext, number: int, key: str, body: str, *, urgent: bool = True) -> None:
    """A new comment, or an edit of the one said before under this key."""
    comment = next((n for n in ctx.db.new if isinstance(n, OutboxComment) and n.key == key), None)
    comment = comment or await ctx.db.scalar(
        select(OutboxComment).where(OutboxComment.repo_id == ctx.repo.id, OutboxComment.key == key)
    )
    if comment is None:
        marker = f"<!-- trunkline {secrets.token_hex(8)} -->"
        comment = OutboxComment(
            repo_id=ctx.repo.id, lane=ctx.cycle.lane, number=number, key=key, marker=marker
        )
        ctx.db.add(comment)
    elif comment.body == body:
        return
    comment.urgent = urgent or (comment.due_at is not None and comment.urgent)
    comment.body, comment.at, comment.due_at = body, ctx.now(), ctx.now()


async def send(ctx: StepContext, comment: OutboxComment) -> None:
    """Post or edit the comment. If writes are short, a merge's status comment says so."""
    in_doubt, has_warned = comment.attempts > 0, comment.warns_of_delay
    warns = ctx.github.is_short_of_writes and await _is_live_status(ctx, comment)
    priority = Priority.NOTICE if warns and not has_warned else _priority(comment)
    ctx.github.check_write_budget(priority)
    if comment.comment_id is None and in_doubt:
        await _keep_one(ctx, comment)
    comment.attempts += 1
    await ctx.record()
    try:
        await _write(ctx, comment, _text(comment, warns), priority)
    except Postponed:  # nothing is left in doubt
        comment.attempts -= 1
        await ctx.db.commit()
        raise
    comment.due_at, comment.attempts, comment.retry = None, 0, None
    comment.warns_of_delay = warns
    if in_doubt:
        ctx.add_task(
            RECHECK, comment.number, lane=ctx.cycle.lane, delay=FIRST_RECHECK, note=comment.id
        )


async def _write(ctx: StepContext, comment: OutboxComment, body: str, priority: Priority) -> None:
    if comment.comment_id is not None:
        try:
            return await ctx.github.edit_comment(comment.comment_id, body, priority)
        except NotFound:  # somebody deleted it
            comment.comment_id = None
            await ctx.record()
    comment.comment_id = await ctx.github.comment(comment.number, body, priority)


def _priority(comment: OutboxComment) -> Priority:
    if not comment.urgent:
        return Priority.ROUTINE
    if comment.comment_id is not None:
        return Priority.RESULT
    return Priority.ANSWER if comment.key.startswith("request ") else Priority.NOTICE


async def _is_live_status(ctx: StepContext, comment: OutboxComment) -> bool:
    entry = await latest_entry(ctx.db, ctx.repo.id, comment.number)
    return entry is not None and entry.is_active and comment.key == f"entry {entry.id}"


async def recheck(ctx: StepContext, task: Task) -> float | None:
    """A write that timed out, or that a frozen replica had begun, can arrive after its repeat."""
    comment = await ctx.db.get(OutboxComment, task.details["note"])
    if comment is None:
        return None
    shown = await _keep_one(ctx, comment)
    wanted = _text(comment, comment.warns_of_delay)
    if comment.due_at is None and shown is not None and shown.split() != wanted.split():
        comment.due_at, comment.urgent = ctx.now(), False
    waited = ctx.now() - task.at
    return ctx.now() + max(FIRST_RECHECK, 3 * waited) if waited < LAST_RECHECK else None


def _text(comment: OutboxComment, warns: bool) -> str:
    warning = f"\n\n{usage.SHORT_OF_WRITES}" * warns
    return fit(f"{comment.marker}\n{comment.body}{warning}")


async def _keep_one(ctx: StepContext, comment: OutboxComment) -> str | None:
    """Find the comment on GitHub, and delete its doubles. Gives the text that it shows."""
    comments = await ctx.github.own_comments(comment.number)
    posted = [
        comment_id for comment_id, body in comments.items() if body.startswith(comment.marker)
    ]
    if not posted:
        return None
    kept = comment.comment_id if comment.comment_id in posted else posted[0]
    assert kept
    comment.comment_id = kept
    for double in set(posted) - {kept}:
        await ctx.record()
        await ctx.github.delete_comment(double)
    return comments[kept]
