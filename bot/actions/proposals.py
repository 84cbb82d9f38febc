"""Opens a PR on someone's behalf, once, however often the attempt is repeated."""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from bot.gate.reasons import GitHubRefused
from bot.git.errors import LeaseLost, PushRefused
from bot.git.model import Identity
from bot.github.errors import AlreadyOpen, DraftsUnsupported, Refused, Unavailable
from bot.github.pulls import pull_from
from bot.lookups.pulls import observe
from bot.messages.copies import Text
from bot.step.context import StepContext
from bot.store.action_tables import Proposal
from bot.store.tables import Request

MAX_REFUSALS = 3  # a new branch can be unknown to the API for a moment


@dataclass(frozen=True, slots=True)
class Purpose:
    """Which PR is wanted: a request opens one of each kind for a landing."""

    request: Request
    kind: Literal["revert", "reland", "backport"]
    number: int
    landed_as: str

    @property
    def key(self) -> tuple[int, str, str]:
        return self.request.id, self.kind, self.landed_as


def committer_for(ctx: StepContext, request: Request) -> Identity:
    """The bot's identity, dated by the command, so that a retry builds the same commits."""
    return replace(ctx.committer, when=f"{int(request.at)} +0000")


async def opened(ctx: StepContext, purpose: Purpose) -> Proposal | None:
    """The PR, if an earlier attempt opened it, even one that seemed to fail."""
    proposal = await ctx.db.get(Proposal, purpose.key)
    if (
        proposal
        and proposal.number is None
        and (found := await pull_from(ctx.github, proposal.branch))
    ):
        await _keep(ctx, purpose, proposal, found)
    return proposal if proposal and proposal.number else None


async def propose(
    ctx: StepContext, purpose: Purpose, base: str, commit: str, text: Text
) -> Proposal | GitHubRefused:
    """Push the branch and open the PR. Call `opened` first."""
    proposal, pushed = await ctx.db.get(Proposal, purpose.key), None
    if proposal:
        pushed = await ctx.mirror.fetch_branch(proposal.branch)
    else:
        proposal = Proposal(
            request_id=purpose.request.id,
            kind=purpose.kind,
            landed_as=purpose.landed_as,
            repo_id=ctx.repo.id,
            # Random, so that nobody can have a branch or a PR of theirs waiting under the name.
            branch=f"trunkline/{purpose.kind}/{purpose.number}-{secrets.token_hex(4)}",
        )
        ctx.db.add(proposal)
    proposal.base, proposal.commit = base, commit
    await ctx.record()
    try:
        if pushed != commit:
            await ctx.mirror.push(proposal.branch, commit, expected=pushed)
        number = await _open(ctx, proposal, text)
    except LeaseLost as lost:
        raise Unavailable("the bot's own branch moved") from lost
    except PushRefused as refusal:
        return GitHubRefused(f"take a branch for the {purpose.kind}", refusal.reason)
    except Refused as refusal:
        proposal.refusals += not isinstance(refusal, AlreadyOpen)
        await ctx.record()
        if proposal.refusals < MAX_REFUSALS:
            raise Unavailable(str(refusal)) from refusal
        with suppress(LeaseLost, PushRefused):
            await ctx.mirror.push(proposal.branch, None, expected=commit)
        return GitHubRefused(f"open a PR for the {purpose.kind}", refusal.message)
    await _keep(ctx, purpose, proposal, number)
    return proposal


async def _open(ctx: StepContext, proposal: Proposal, text: Text) -> int:
    where = proposal.branch, proposal.base
    if proposal.kind == "reland":
        with suppress(DraftsUnsupported):
            await ctx.record()
            return await ctx.github.open_pull(*where, *text, draft=True)
    await ctx.record()
    return await ctx.github.open_pull(*where, *text, draft=False)


async def _keep(ctx: StepContext, purpose: Purpose, proposal: Proposal, number: int) -> None:
    proposal.number = number
    await observe(ctx, number, "own push", proposal.commit, ctx.now(), purpose.request.actor)
    detail = f"{purpose.kind} of #{purpose.number}"
    ctx.audit(ctx.handle, "opened", number, proposal.commit, detail)
    await ctx.db.commit()
