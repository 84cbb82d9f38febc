"""Reads a pull request, and stores what it shows: above all, commands not yet seen."""

from __future__ import annotations

from collections.abc import Iterable

from sqlalchemy import select

from bot.commands.parse import parse
from bot.facts import Comment, PullRequest, Retarget, Trunk, User
from bot.step.context import StepContext
from bot.store.tables import Observation, Request


async def read_pull(ctx: StepContext, number: int) -> PullRequest:
    pr = await ctx.github.read.pull_request(number)
    await absorb_pull(ctx, pr)
    return pr


async def absorb_pull(ctx: StepContext, pr: PullRequest) -> None:
    note_default_branch(ctx, pr.default_branch)
    await note_unseen_commands(ctx, pr.comments)
    await observe(ctx, pr.number, "head", pr.head, ctx.now())
    if pr.retargets:
        # Any comment with a higher id was written after the retarget, even within its second.
        last = max((comment.id for comment in pr.comments if comment.kind == "comment"), default=0)
        await observe(
            ctx, pr.number, "retarget", retarget_key(pr.retargets[-1]), ctx.now(), value=str(last)
        )
    await ctx.db.commit()


def retarget_key(retarget: Retarget) -> str:
    return f"{retarget.at:.0f} {retarget.current}"


def note_default_branch(ctx: StepContext, default: Trunk) -> None:
    ctx.repo.default_branch, ctx.repo.default_tip = default.name, default.tip


async def note_unseen_commands(ctx: StepContext, comments: Iterable[Comment]) -> None:
    """Store commands whose webhooks were lost. Not edited ones: any writer can edit any."""
    await note_commands(ctx, (r for r in comments if not r.edited and r.at >= ctx.repo.since))


async def note_commands(ctx: StepContext, comments: Iterable[Comment]) -> None:
    for comment in comments:
        if comment.author is None or ctx.app.is_user(comment.author):
            continue
        if (command := parse(comment.body, ctx.handles)) is None:
            continue
        known = select(Request.id).where(
            Request.repo_id == ctx.repo.id,
            Request.source == comment.kind,
            Request.source_id == comment.id,
        )
        if await ctx.db.scalar(known) is None:
            ctx.db.add(
                Request(
                    repo_id=ctx.repo.id,
                    number=comment.number,
                    source=comment.kind,
                    source_id=comment.id,
                    actor=comment.author,
                    command=command,
                    at=comment.at,
                    reviewed=comment.head,
                )
            )
            await ctx.db.flush()
            ctx.cycle.commands_found = True


async def observe(
    ctx: StepContext,
    number: int,
    kind: str,
    key: str,
    at: float,
    actor: User | None = None,
    value: str = "",
) -> Observation:
    """Record when something was first seen. A later observation only fills in the actor."""
    known = await ctx.db.get(Observation, (ctx.repo.id, number, kind, key))
    if known is None:
        known = Observation(
            repo_id=ctx.repo.id, number=number, kind=kind, key=key, at=at, value=value
        )
        ctx.db.add(known)
        await ctx.db.flush()
    known.actor = known.actor or actor
    return known


async def observations(ctx: StepContext, number: int, kind: str) -> dict[str, Observation]:
    query = select(Observation).where(
        Observation.repo_id == ctx.repo.id, Observation.number == number, Observation.kind == kind
    )
    return {observation.key: observation for observation in await ctx.db.scalars(query)}
