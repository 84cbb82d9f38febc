"""Comments are recorded with the outcome that they report, and posted afterwards, once."""

from __future__ import annotations

import secrets

from sqlalchemy import select

from bot.github.errors import NotFound
from bot.messages.text import fit
from bot.step.context import StepContext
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
    body, in_doubt = _text(comment), comment.attempts > 0
    ctx.github.check_write_budget(urgent=comment.urgent)
    if comment.comment_id is None and in_doubt:
        await _keep_one(ctx, comment)
    comment.attempts += 1
    await ctx.record()
    if comment.comment_id is not None:
        try:
            await ctx.github.edit_comment(comment.comment_id, body, urgent=comment.urgent)
        except NotFound:  # somebody deleted it
            comment.comment_id = None
            await ctx.record()
    if comment.comment_id is None:
        comment.comment_id = await ctx.github.comment(comment.number, body, urgent=comment.urgent)
    comment.due_at, comment.attempts = None, 0
    if in_doubt:
        ctx.add_task(
            RECHECK, comment.number, lane=ctx.cycle.lane, delay=FIRST_RECHECK, note=comment.id
        )


async def recheck(ctx: StepContext, task: Task) -> float | None:
    """A write that timed out, or that a frozen replica had begun, can arrive after its repeat."""
    comment = await ctx.db.get(OutboxComment, task.details["note"])
    if comment is None:
        return None
    shown = await _keep_one(ctx, comment)
    if comment.due_at is None and shown is not None and shown.split() != _text(comment).split():
        comment.due_at, comment.urgent = ctx.now(), False
    waited = ctx.now() - task.at
    return ctx.now() + max(FIRST_RECHECK, 3 * waited) if waited < LAST_RECHECK else None


def _text(comment: OutboxComment) -> str:
    return fit(f"{comment.marker}\n{comment.body}")


async def _keep_one(ctx: StepContext, comment: OutboxComment) -> str | None:
    """Find the note's comment, and delete its doubles. Gives the text that it shows."""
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
