"""Closes pull requests whose change reached the trunk from an internal review system."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import select

from bot import lookups
from bot.config.model import Config
from bot.gate.policy import resolved_pulls
from bot.github.errors import NotFound
from bot.github.events import Event
from bot.lookups.blocks import ensure_labels
from bot.messages.policy_reasons import landed_outside
from bot.step.context import StepContext
from bot.step.outbox import say
from bot.store.tables import OutboxComment, Task

READ_PUSH = "read outside push"
CLOSE = "close landed pull"
MAX_COMMITS = 1_000  # of one push


async def note_outside_commits(
    ctx: StepContext, config: Config, branch: str, before: str, after: str
) -> list[int]:
    """The PRs that the commits in before..after resolve. Tasks will close them."""
    if not config.internal_review.close_landed or before == after:
        return []
    await ctx.mirror.ensure(before, after)
    # A commit that was merged in says what its author liked.
    commits = await ctx.mirror.log("--first-parent", f"-n{MAX_COMMITS}", f"{before}..{after}")
    resolved = resolved_pulls(commits, ctx.url("").rstrip("/"))
    for number, commit in resolved.items():
        ctx.add_task(CLOSE, number, lane="housekeeping", commit=commit, branch=branch)
    return sorted(resolved)


async def hear_pushes(ctx: StepContext, heard: Sequence[tuple[str, Event]]) -> None:
    pushes = [
        event
        for name, event in heard
        if name == "push"
        and event.before.strip("0")
        and event.after.strip("0")
        and not (event.sender and ctx.app.is_user(event.sender.user))
    ]
    if pushes and (await lookups.config(ctx)).config.internal_review.close_landed:
        for push in pushes:
            if push.ref == f"refs/heads/{ctx.repo.default_branch}":
                span = {"before": push.before, "after": push.after}
                ctx.add_task(
                    READ_PUSH, 0, lane="housekeeping", branch=ctx.repo.default_branch, span=span
                )


async def read_push(ctx: StepContext, task: Task) -> None:
    config = (await lookups.config(ctx)).config
    await note_outside_commits(ctx, config, task.details["branch"], **task.details["span"])


async def close_landed(ctx: StepContext, task: Task) -> None:
    commit, branch = task.details["commit"], task.details["branch"]
    key = f"landed outside {task.number} {commit}"
    if await ctx.db.scalar(
        select(OutboxComment.id).where(
            OutboxComment.repo_id == ctx.repo.id, OutboxComment.key == key
        )
    ):
        return  # it may have been reverted and reopened since
    try:
        pr = await ctx.github.read.pull_request(task.number)
    except NotFound:
        return
    if pr.state == "merged" or branch not in (pr.base, pr.default_branch.name):
        return
    config = (await lookups.config(ctx)).config
    await ensure_labels(ctx, pr, config.internal_review.landed_labels)
    if pr.state == "open":
        await ctx.record()
        await ctx.github.edit_pull(pr.number, state="closed")
    ctx.audit(ctx.handle, "landed outside", pr.number, commit)
    await say(ctx, pr.number, key, landed_outside(commit, ctx.url(f"commit/{commit}"), branch))
