"""The evidence on how a PR's head came to be there, and who has approved that very commit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs
from sqlalchemy import select

from bot import lookups
from bot.commands.model import Merge, Rebase
from bot.facts import PullRequest, Push, Review, User
from bot.gate.pin import Arrival, CommandFacts, approvals_of_head, find_arrival, judge_pin
from bot.gate.reasons import InStack, Reason, UnseenBeneath
from bot.gate.reviews import latest_reviews, reviewers
from bot.lookups.pulls import observations, retarget_key
from bot.queue.stack_finding import Stack
from bot.step.context import StepContext
from bot.store.action_tables import Proposal, Rebasing
from bot.store.queue_tables import Entry
from bot.store.tables import Request


@dataclass(frozen=True, slots=True)
class Provenance:
    arrival: Arrival | None
    approvals: list[Review]
    pushes: list[Push]
    heads: frozenset[str]  # every head that the PR is known to have had

    @property
    def approved_by_another(self) -> bool:
        pusher = self.arrival and self.arrival.pusher
        return bool(pusher and any(user.id != pusher.id for user in reviewers(self.approvals)))


async def trace_head(ctx: StepContext, pr: PullRequest, since: int) -> Provenance:
    pushes: list[Push] = []
    if pr.head_repository:
        pushes = await lookups.pushes(ctx, pr.head_repository, pr.head_branch, pr.head, since)
    heads = await observations(ctx, pr.number, "head")
    seen = heads.get(pr.head)
    arrival = find_arrival(pr, pushes, Push(seen.at, seen.actor, pr.head) if seen else None)
    if arrival and ctx.app.is_user(arrival.pusher):  # its push counts as its commander's
        own = (await observations(ctx, pr.number, "own push")).get(pr.head)
        commander = own.actor if own else await _lander(ctx, pr)
        arrival = replace(arrival, pusher=commander) if commander else arrival
    if arrival and arrival.pusher and not arrival.pusher.is_bot:
        by_writer = await lookups.access(ctx, arrival.pusher, since) != "none"
        arrival = replace(arrival, by_writer=by_writer)
    reviews = await observations(ctx, pr.number, "review")
    witnessed = {int(review_id) for review_id, review in reviews.items() if review.value == pr.head}
    approvals = approvals_of_head(latest_reviews(pr, "APPROVED"), pr.head, arrival, witnessed)
    return Provenance(
        arrival, approvals, pushes, frozenset({*heads, *(push.commit for push in pushes)})
    )


async def _lander(ctx: StepContext, pr: PullRequest) -> User | None:
    """Who had the bot land the head, where the PR's branch is itself a trunk."""
    landed = select(Entry.commander).where(
        Entry.state == "landed",
        Entry.repo_id == ctx.repo.id,
        Entry.branch == pr.head_branch,
        Entry.landed_as == pr.head,
    )
    return None if pr.from_fork else await ctx.db.scalar(landed.limit(1))


async def without_own_approvals(ctx: StepContext, pr: PullRequest) -> PullRequest:
    """Drop the approval of whoever had the bot open the PR, who is its real author."""
    if not ctx.app.is_user(pr.author):
        return pr
    pushes = await observations(ctx, pr.number, "own push")
    authors = {push.actor.id for push in pushes.values() if push.actor}
    reviews = (
        r for r in pr.reviews if not (r.author and r.author.id in authors and r.state == "APPROVED")
    )
    return structs.replace(pr, reviews=tuple(reviews))


async def pin(
    ctx: StepContext, request: Request, pr: PullRequest, sha: str | None, *, is_writer: bool
) -> list[Reason]:
    """What stands against taking the PR's head and base as the ones that the request meant."""
    found = await trace_head(ctx, pr, ctx.cycle.began)
    retargets = await observations(ctx, pr.number, "retarget") if pr.retargets else {}
    seen = retargets.get(retarget_key(pr.retargets[-1])) if retargets else None
    after_retarget = bool(
        seen and request.source == "comment" and (request.source_id or 0) > int(seen.value)
    )
    reviewed = request.reviewed if pr.number == request.number else None
    head_then = next((push.commit for push in found.pushes if push.at <= request.at), None)
    if not sha and await _made_to_order(ctx, request, pr):
        sha = pr.head
    order = CommandFacts(
        request.actor, is_writer, request.at, sha, reviewed, head_then, after_retarget
    )
    return judge_pin(order, pr, ctx.app, found.arrival, found.approvals, found.heads)


async def _made_to_order(ctx: StepContext, request: Request, pr: PullRequest) -> bool:
    """The only head of a PR that the bot opened, or its rebase of one that this person pinned."""
    if pr.force_push is None:
        opened = select(Proposal.commit).where(
            Proposal.repo_id == ctx.repo.id, Proposal.number == pr.number
        )
        first = await ctx.db.scalar(opened) if ctx.app.is_user(pr.author) else None
        return first == pr.head and pr.number == request.number
    rebases = (
        select(Request)
        .join(Rebasing, Rebasing.request_id == Request.id)
        .where(Rebasing.repo_id == ctx.repo.id, Rebasing.new_head == pr.head)
    )
    return ctx.app.is_user(pr.force_push.pusher) and any(
        isinstance(earlier.command, Rebase)
        and earlier.command.onto in (None, pr.base)
        and (earlier.number, earlier.actor.id) == (pr.number, request.actor.id)
        and earlier.order < request.order
        for earlier in await ctx.db.scalars(rebases)
    )


async def pin_stack(
    ctx: StepContext, request: Request, stack: Stack, sha: str | None, *, is_writer: bool
) -> list[Reason]:
    *lower, top = (layer.pr for layer in stack.layers)
    reasons = await pin(ctx, request, top, sha, is_writer=is_writer)
    typed = top.head if sha else None
    if isinstance(request.command, Merge) and request.command.rebase:
        # `sha` is the bot's own rebase, which takes in whatever was pushed beneath it meanwhile.
        rebasing = await ctx.db.get(Rebasing, request.id)
        typed = request.command.sha and (rebasing.old_head if rebasing else top.head)
    for pr in lower:
        await ctx.mirror.ensure(pr.head, typed or top.head)
        # Naming a commit names its history too.
        named = pr.head if typed and await ctx.mirror.is_ancestor(pr.head, typed) else None
        unpinned = await pin(ctx, request, pr, named, is_writer=is_writer)
        unpinned += await _unseen(ctx, request, pr)
        reasons += [InStack(pr.number, reason) for reason in unpinned]
    return reasons


async def stack_faults(ctx: StepContext, request: Request, stack: Stack) -> Sequence[Reason]:
    """What keeps the stack from landing. Nobody is asked about a chain that could not land."""
    unseen = [
        InStack(layer.pr.number, reason)
        for layer in (stack.layers[:-1] if stack.faults else ())
        for reason in await _unseen(ctx, request, layer.pr)
    ]
    return unseen or stack.faults


async def _unseen(ctx: StepContext, request: Request, pr: PullRequest) -> list[Reason]:
    """Find PRs beneath that the commander may not have seen: anyone can open one from the base."""
    if pr.opened_at > request.at:
        return [UnseenBeneath("later")]
    author = pr.author
    if author and (author.is_bot or await lookups.access(ctx, author, ctx.cycle.began) != "none"):
        return []
    return [UnseenBeneath("stranger")]
