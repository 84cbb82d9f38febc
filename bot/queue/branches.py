"""Tells a trunk from a branch that exists for one PR, by how the branch has been used."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from sqlalchemy import select

from bot import lookups
from bot.facts import BranchUse, PullRequest
from bot.gate import stacks
from bot.gate.reasons import Doubt
from bot.github.errors import Refused
from bot.step.context import StepContext
from bot.store.queue_tables import ACTIVE, Entry

ANY_BRANCH = "trunkline-any-branch"  # GitHub gives the rulesets of a branch that does not exist


async def is_long_lived(ctx: StepContext, branch: str, default_branch: str) -> bool:
    """Whether it is a trunk by its name, its place in the workflows, or its own protection."""
    if stacks.is_long_lived(branch, default_branch, protected=False):
        return True
    workflows = await lookups.workflows(ctx, await lookups.default_tip(ctx))
    triggers = (trigger for flow in workflows.readable for trigger in flow.triggers.values())
    if any(branch in (trigger.branches or ()) for trigger in triggers):
        return True
    rules = await lookups.rules(ctx, branch, ctx.cycle.began)
    if rules.protected and not (rules.approvals or rules.checks or rules.unreadable):
        with suppress(Refused):
            return rules != await lookups.rules(ctx, ANY_BRANCH, ctx.cycle.began)
    return rules.protected


async def has_taken_pulls(ctx: StepContext, branch: str) -> bool:
    """Whether the branch has taken PRs. Those landed by push show as closed, so entries count."""
    landings = select(Entry.id).where(
        Entry.repo_id == ctx.repo.id, Entry.branch == branch, Entry.state.in_([*ACTIVE, "landed"])
    )
    if await ctx.db.scalar(landings.limit(1)) is not None:
        return True
    return (await _use(ctx, branch)).has_taken_merges


async def is_trunk(ctx: StepContext, branch: str, default_branch: str) -> bool:
    """Whether it is a trunk. Any protection counts, as the App's bypass is not for this."""
    return (
        await is_long_lived(ctx, branch, default_branch)
        or (await lookups.rules(ctx, branch, ctx.cycle.began)).protected
        or await has_taken_pulls(ctx, branch)
    )


async def may_be_shared(ctx: StepContext, pr: PullRequest) -> bool:
    """Whether the PR's own branch is a trunk, or could be one that has yet to take a PR."""
    branch = pr.head_branch
    if stacks.names_a_version(branch) or await is_trunk(ctx, branch, pr.default_branch.name):
        return True
    return any(author != pr.author for author in (await _use(ctx, branch)).open_by)


async def doubts(ctx: StepContext, upper: PullRequest, lower: PullRequest) -> tuple[Doubt, ...]:
    """What speaks against taking two chained PRs as a stack."""
    branch = lower.head_branch
    pushes = await lookups.pushes(ctx, ctx.repo.full_name, branch, lower.head, ctx.cycle.began)
    closed = await ctx.github.last_closed_pull(branch)
    return stacks.doubts(
        upper,
        lower,
        await _use(ctx, branch),
        pushers={push.pusher for push in pushes if not ctx.app.is_user(push.pusher)},
        other_writers=await _writers(ctx, lower) - await _writers(ctx, upper),
        proposed_before=closed is not None and closed.number != lower.number,
        begun_at=min([lower.opened_at, *(push.at for push in pushes)]),
    )


async def _use(ctx: StepContext, branch: str) -> BranchUse:
    ask = partial(ctx.github.read.branch_use, branch)
    return await ctx.services.cache.get_or_load(("use", ctx.repo.id, branch), ask, ctx.cycle.began)


async def _writers(ctx: StepContext, pr: PullRequest) -> set[str]:
    """The addresses of those who wrote the PR's commits, its own author's aside."""
    if pr.base_tip is None:
        return set()
    await ctx.mirror.ensure(pr.base_tip, pr.head)
    commits = await ctx.mirror.commits(pr.base_tip, pr.head)
    return {it.author.email.lower() for it in commits if len(it.parents) < 2} - pr.author_emails
